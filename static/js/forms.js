// Submits every form: the CSRF token, the busy state, errors, conflicts, confirmation and the repeated-key guard.
// See "Forms" in docs/architecture.md. drafts.js keeps unsaved input.
(() => {
  const SAVING_NOTICE_DELAY_MS = 200, REPEAT_WINDOW_MS = 700, NAVIGATION_TIMEOUT_MS = 15_000;
  const LAST_ACTION_KEY = "last-action";
  const errorBanner = document.getElementById("problem");
  const [errorMessage, signInLink, resendButton, dismissButton] = errorBanner.children;
  const statusNotice = document.getElementById("form-status");
  const getCsrfToken = () => document.cookie.match(/(?:^|; )mathvet_csrf=([^;]*)/)?.[1] ?? "";
  const getActivatedControl = (ctx) => ctx.request.submitter ?? ctx.sourceElement;

  // Moves `notice` into `scope`, if that is a visible form or lies in a dialog. Otherwise it floats over the page.
  function showNotice(notice, scope) {
    const form = scope?.matches("form") && scope.checkVisibility() ? scope : null;
    const parent = form?.querySelector("[data-form-messages]") ?? form ?? document.querySelector("dialog[open]");
    (parent ?? document.body).append(notice);
    notice.hidden = false;
  }
  function hideNotice(notice) {
    if (notice.hidden) return;
    notice.hidden = true;
    document.body.append(notice);
  }

  // The busy state. Controls get aria-disabled and not `disabled` or `inert`, which would drop the focus.
  let statusTimer;
  const isLocked = (element) => Boolean(element.closest?.("[aria-busy=true]") ?? element.form?.ariaBusy);

  function showStatus(text, scope) {
    statusNotice.textContent = text;
    showNotice(statusNotice, scope);
  }
  // Locks `scope`, a form or a single control, and returns the function that unlocks it.
  function lockScope(scope) {
    const controls = scope.matches("form") ? [...scope.querySelectorAll("input, textarea, select, button")] : [scope];
    const writableFields = controls.filter((control) => control.readOnly === false);
    const setLocked = (isBusy) => {
      clearTimeout(statusTimer);
      hideNotice(statusNotice);
      if (!scope.isConnected) return; // replaced by the response
      scope.ariaBusy = isBusy ? "true" : null;
      for (const control of controls) control.ariaDisabled = scope.ariaBusy;
      for (const field of writableFields) field.readOnly = isBusy;
      scope.classList.remove("dimmed");
    };
    setLocked(true);
    const text = scope.dataset.busyText ?? statusNotice.dataset.saving;
    // Nothing is repainted for a fast request.
    statusTimer = setTimeout(() => {
      scope.classList.add("dimmed");
      showStatus(text, scope);
    }, SAVING_NOTICE_DELAY_MS);
    return () => setLocked(false);
  }
  function cancelEvent(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  function cancelIfLocked(event) {
    const isEditingKey = event.key !== "Tab" && event.target.matches?.("select, [type=radio]");
    if ((event.type !== "keydown" || isEditingKey) && isLocked(event.target)) cancelEvent(event);
  }
  for (const type of ["click", "mousedown", "keydown", "submit"]) addEventListener(type, cancelIfLocked, true);

  // The repeated-key guard. After an action succeeds, the same shortcut or a double click is ignored until the result
  // has been visible for REPEAT_WINDOW_MS, or the user has done something else. It also holds across a redirect.
  const getShortcut = (control) => control.dataset.key?.split(" ")[0] ?? "";
  let lastShortcut = sessionStorage.getItem(LAST_ACTION_KEY), repeatDeadline;
  sessionStorage.removeItem(LAST_ACTION_KEY);

  // The window starts with the next frame, so time spent on typesetting or in a hidden tab does not count.
  function startRepeatWindow() {
    repeatDeadline = Infinity;
    requestAnimationFrame(() => (repeatDeadline = performance.now() + REPEAT_WINDOW_MS));
  }
  startRepeatWindow();

  function guardAgainstRepeat(event) {
    const button = event.target.closest("button");
    const isRepeat = button && (event.detail > 1 || (lastShortcut && getShortcut(button) === lastShortcut));
    if (lastShortcut === null || !isRepeat || performance.now() > repeatDeadline) return void (lastShortcut = null);
    cancelEvent(event);
    startRepeatWindow();
    showStatus(statusNotice.dataset.repeated);
    clearTimeout(statusTimer);
    statusTimer = setTimeout(() => hideNotice(statusNotice), 3 * REPEAT_WINDOW_MS);
  }
  addEventListener("click", guardAgainstRepeat, true);
  addEventListener("input", () => (lastShortcut = null));

  // Errors.
  let failedSource, rejectedScope, expiredCsrfToken;

  function showError(ctx, message) {
    const status = ctx?.response?.status, revision = ctx?.response?.headers.get("X-Revision") ?? null;
    if (ctx && !htmx.trigger(ctx.sourceElement, "form:error", { ctx, message, status, revision })) return;
    failedSource = ctx?.sourceElement;
    rejectedScope = status === 400 ? ctx.scope : null;
    expiredCsrfToken = getCsrfToken();
    errorMessage.textContent = message;
    signInLink.hidden = status !== 401;
    resendButton.hidden = revision === null;
    resendButton.onclick = () => resendRequest(ctx, revision);
    showNotice(errorBanner, ctx?.scope?.contains(ctx.sourceElement) ? ctx.scope : null);
    if (ctx?.scope) errorBanner.scrollIntoView({ block: "nearest" });
  }
  // Repeats the request of `ctx` with the current input and the server's `revision`.
  function resendRequest(ctx, revision) {
    const event = new SubmitEvent("submit", { submitter: ctx.request.submitter });
    const options = { source: ctx.sourceElement, event, values: { revision }, isConfirmed: true };
    htmx.ajax(ctx.request.method, ctx.request.action, { ...(ctx.isPageForm && getPageFormOptions()), ...options });
  }
  // After an edit, the error about the rejected input is outdated by the form's next success, such as an autosave.
  addEventListener("input", ({ target }) => {
    if (rejectedScope?.contains(target)) failedSource = rejectedScope;
  });
  dismissButton.addEventListener("click", () => hideNotice(errorBanner));
  // Without the focus on the link, Enter submits the form again and does not open another tab.
  signInLink.addEventListener("click", () => signInLink.blur());
  addEventListener("focus", () => {
    if (signInLink.hidden || getCsrfToken() === expiredCsrfToken) return; // signing in replaces the token
    errorMessage.textContent = errorBanner.dataset.signedIn;
    signInLink.hidden = true;
  });

  // A plain <form method="post"> is sent by htmx too. The server turns its redirect into HX-Redirect; a page in the
  // response, such as the form with its field errors, replaces <main>.
  function getPageFormOptions() {
    return { isPageForm: true, target: "main", select: "main", swap: "outerHTML", headers: { "HX-Boosted": "true" } };
  }
  document.addEventListener("submit", (event) => {
    const { target: form, submitter } = event;
    if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
    if ("native" in form.dataset) {
      form.elements.csrfmiddlewaretoken.value = getCsrfToken() || form.elements.csrfmiddlewaretoken.value;
      return void setTimeout(lockScope(form), NAVIGATION_TIMEOUT_MS);
    }
    event.preventDefault();
    const url = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
    htmx.ajax("POST", url || location.pathname + location.search, { ...getPageFormOptions(), source: form, event });
  });

  // Returns the form or control that the request of `ctx` locks, or null for a read or a background request.
  function getRequestScope({ request, sourceElement, sourceEvent }) {
    const isUserAction = request.method !== "GET" && ["submit", "click"].includes(sourceEvent?.type);
    if (!isUserAction || "background" in sourceElement.dataset) return null;
    const omittingElement = sourceElement.closest("[data-omits-form]");
    if (request.form && !(omittingElement && request.form.contains(omittingElement))) return request.form;
    const includedId = sourceElement.getAttribute("hx-include")?.match(/^#([\w-]+)$/)?.[1];
    return document.forms[includedId] ?? sourceElement;
  }

  // A form or control sends the same key until a request succeeds, so that the server can recognize a retry.
  const idempotencyKeyByScope = new WeakMap();
  function getIdempotencyKey(scope) {
    // crypto.randomUUID is unavailable on a site without HTTPS.
    if (!idempotencyKeyByScope.has(scope)) idempotencyKeyByScope.set(scope, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    return idempotencyKeyByScope.get(scope);
  }

  // A deferred htmx initializes itself in a timer. A form submitted before the timer fires would bypass it.
  document.addEventListener("DOMContentLoaded", () => htmx.initialize());
  document.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
    ctx.scope = getRequestScope(ctx);
    // Inside data-omits-form, a request does not send the fields of the enclosing form.
    if (ctx.sourceElement.closest("[data-omits-form]")) ctx.request.body = new FormData();
    ctx.request.body.delete("csrfmiddlewaretoken");
    ctx.confirm = ctx.isConfirmed ? null : (ctx.request.submitter?.getAttribute("hx-confirm") ?? ctx.confirm);
  });
  document.addEventListener("htmx:before:request", (event) => {
    const { ctx } = event.detail;
    if (ctx.scope && isLocked(ctx.scope)) return cancelEvent(event); // queued behind a request that redirected
    // Read the cookie for each request, because signing in again in another tab replaces the token.
    ctx.request.headers["X-CSRFToken"] = getCsrfToken();
    if (document.body.dataset.user) ctx.request.headers["X-Page-User"] = document.body.dataset.user;
    if (!ctx.scope) return;
    ctx.request.headers["Idempotency-Key"] = getIdempotencyKey(ctx.scope);
    hideNotice(errorBanner);
    ctx.unlockScope = lockScope(ctx.scope);
  });
  document.addEventListener("htmx:error", ({ detail: { ctx } }) => {
    const { offline, unconfirmed, failed } = errorBanner.dataset;
    // ctx.text is undefined after a network error or a timeout. The server may have processed the request.
    if (!ctx || ctx.text !== undefined) showError(ctx, failed);
    else showError(ctx, ctx.scope ? unconfirmed : offline);
  });
  document.addEventListener("htmx:after:request", (event) => {
    const { ctx } = event.detail, { status, headers } = ctx.response;
    const isPage = ctx.isPageForm && status < 500 && headers.has("X-Page");
    if (status >= 400 && !isPage) {
      // Cancel the swap. With the noSwap option, htmx would still parse the message and swap its out-of-band elements.
      event.preventDefault();
      if (headers.get("Content-Type")?.startsWith("text/plain")) return showError(ctx, ctx.text);
      // A proxy sends 502 or 504 when it loses the response, so the server may have processed the request.
      return showError(ctx, errorBanner.dataset[ctx.scope && [502, 504].includes(status) ? "unconfirmed" : "failed"]);
    }
    if (ctx.sourceElement === failedSource) hideNotice(errorBanner);
    if (ctx.isPageForm && !isPage && !ctx.hx.redirect && !ctx.hx.refresh) {
      event.preventDefault();
      return showError(ctx, errorBanner.dataset.failed);
    }
    // Assigning a URL that differs only in its fragment would not load the page again.
    if (ctx.hx.redirect?.includes("#") && ctx.hx.redirect.split("#")[0] === location.pathname + location.search) {
      history.replaceState(history.state, "", ctx.hx.redirect);
      ctx.hx.refresh = "true";
    }
    if (!ctx.scope) return;
    idempotencyKeyByScope.delete(ctx.scope);
    htmx.trigger(ctx.scope, isPage ? "form:redisplayed" : "form:saved", { ctx, control: getActivatedControl(ctx) });
    lastShortcut = getShortcut(getActivatedControl(ctx));
    if (ctx.hx.redirect || ctx.hx.refresh) sessionStorage.setItem(LAST_ACTION_KEY, lastShortcut);
  });
  document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
    if (!ctx.unlockScope) return;
    startRepeatWindow();
    // htmx sets keepIndicators when it navigates. The timeout unlocks a page whose navigation was cancelled.
    if (ctx.keepIndicators) setTimeout(ctx.unlockScope, NAVIGATION_TIMEOUT_MS);
    else ctx.unlockScope();
    if (!ctx.isPageForm || ctx.status !== "swapped") return;
    document.querySelector("main :is(.errorlist, .notice.error, .notice.warning)")?.scrollIntoView({ block: "center" });
  });
  // A page restored from the back/forward cache shows outdated data, and may be locked.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
})();
