// Keeps the unsaved input of each <form data-draft="key"> in sessionStorage, per user, and marks the form as unsaved.
// A draft holds only the fields that differ from their stored values, which are the values that the server rendered.
// With data-autosave, the form also sends its draft to the server as the user types.
(() => {
  const KEY_PREFIX = "draft:";
  const FIELD_SELECTOR = "textarea, select, input:not([type=hidden], [type=password], [type=file])";
  const DEBOUNCE_MS = 250, MAX_SAVE_DELAY_MS = 2000, RETRY_DELAY_MS = 3000;
  const markTemplate = document.getElementById("unsaved-mark");
  const stateByForm = new WeakMap();
  let redisplayedForm; // the submitted form that the server is rendering again, with the input in place of stored values

  const getDraftKey = (form) => `${KEY_PREFIX}${document.body.dataset.user}:${form.dataset.draft}`;
  const getFields = (form) => [...form.elements].filter((field) => field.name && field.matches(FIELD_SELECTOR));
  const isCheckable = (field) => field.type === "radio" || field.type === "checkbox";
  const isAutosaving = (form) => stateByForm.has(form) && "autosave" in form.dataset;
  const hasUnsavedInput = (form) => !stateByForm.get(form).mark.hidden;
  const isEqual = (first, second) => JSON.stringify(first) === JSON.stringify(second);

  // Returns a Map from each field name of `form` to its list of values, including those of disabled fields.
  function readValues(form) {
    const values = new Map();
    for (const field of getFields(form)) {
      const sources = field.selectedOptions ?? (isCheckable(field) && !field.checked ? [] : [field]);
      values.set(field.name, [...(values.get(field.name) ?? []), ...[...sources].map(({ value }) => value)]);
    }
    return values;
  }

  function writeValues(form, values) {
    for (const field of getFields(form).filter(({ name }) => values.has(name))) {
      const fieldValues = values.get(field.name);
      if (isCheckable(field)) field.checked = fieldValues.includes(field.value);
      else if (field.options) for (const option of field.options) option.selected = fieldValues.includes(option.value);
      else field.value = fieldValues[0];
    }
  }

  function saveDraft(form) {
    const state = stateByForm.get(form);
    const changes = [...readValues(form)]
      .map(([name, values]) => ({ name, values, baseValues: state.baseValues.get(name) }))
      .filter(({ name, values }) => !isEqual(values, state.storedValues.get(name)));
    const isUnsaved = changes.length > 0, { saveIds } = state;
    state.mark.hidden = !isUnsaved;
    if (!isUnsaved) return sessionStorage.removeItem(getDraftKey(form));
    try {
      sessionStorage.setItem(getDraftKey(form), JSON.stringify({ revision: form.elements.revision?.value, changes, saveIds }));
    } catch (error) {
      if (error.name !== "QuotaExceededError") throw error; // the form still holds the input, and is marked
    }
  }

  function restoreDraft(form, { changes, revision, saveIds = [] }) {
    const state = Object.assign(stateByForm.get(form), { saveIds });
    const pendingChanges = changes.filter(({ name, values }) => !isEqual(values, state.storedValues.get(name)));
    writeValues(form, new Map(pendingChanges.map(({ name, values }) => [name, values])));
    // If the draft hides a value that was stored after it began, send its old revision: the server reports the conflict.
    const hasConflict = pendingChanges.some(({ name, baseValues }) => !isEqual(baseValues, state.storedValues.get(name)));
    if (hasConflict && form.elements.revision) form.elements.revision.value = revision;
    for (const { name, baseValues } of pendingChanges) state.baseValues.set(name, baseValues);
    if (pendingChanges.length === 0) return;
    form.closest("details")?.setAttribute("open", "");
    for (const field of getFields(form)) {
      if (pendingChanges.some(({ name }) => name === field.name)) field.closest("details")?.setAttribute("open", "");
    }
    htmx.trigger(form, "form:restored");
  }

  function discardDraft(form) {
    const state = stateByForm.get(form);
    sessionStorage.removeItem(getDraftKey(form));
    state.mark.hidden = true;
    if (state.isRedisplayed || isAutosaving(form)) return location.reload();
    writeValues(form, state.storedValues);
    if (form.elements.revision) form.elements.revision.value = state.revision;
    state.baseValues = new Map(state.storedValues);
    htmx.trigger(form, "form:restored");
  }

  function initializeForm(form) {
    const isRedisplayed = redisplayedForm?.dataset.draft === form.dataset.draft;
    const storedValues = isRedisplayed ? stateByForm.get(redisplayedForm).storedValues : readValues(form);
    const mark = markTemplate.content.firstElementChild.cloneNode(true);
    const revision = form.elements.revision?.value;
    stateByForm.set(form, { storedValues, baseValues: new Map(storedValues), revision, mark, isRedisplayed, saveIds: [] });
    form.setAttribute("autocomplete", "off"); // or the browser would restore input as if the server had rendered it
    (form.querySelector("[data-form-messages]") ?? form).append(mark);
    mark.querySelector("button").addEventListener("click", () => discardDraft(form));
    const draft = JSON.parse(sessionStorage.getItem(getDraftKey(form)));
    if (draft && !isRedisplayed) restoreDraft(form, draft);
    if (draft) saveDraft(form);
    if (draft && isAutosaving(form)) scheduleAutosave(form, 0);
  }

  function initializeForms() {
    for (const form of document.forms) if (form.dataset.draft && !stateByForm.has(form)) initializeForm(form);
    if (!redisplayedForm?.isConnected) redisplayedForm = undefined;
  }

  document.addEventListener("DOMContentLoaded", initializeForms);
  document.addEventListener("htmx:after:settle", initializeForms);
  // A script that sets values dispatches `input` on the form.
  document.addEventListener("input", ({ target }) => {
    const form = target.form ?? target;
    if (stateByForm.has(form)) saveDraft(form);
    if (!isAutosaving(form)) return;
    const deadline = (stateByForm.get(form).saveDeadline ??= Date.now() + MAX_SAVE_DELAY_MS);
    scheduleAutosave(form, Math.min(DEBOUNCE_MS, deadline - Date.now()));
  });
  document.addEventListener("form:redisplayed", ({ target }) => {
    if (stateByForm.has(target)) redisplayedForm = target;
  });
  document.addEventListener("form:saved", ({ target: form, detail: { control } }) => {
    if (!stateByForm.has(form) || "keepsDraft" in control.dataset) return;
    const storedValues = readValues(form);
    const state = Object.assign(stateByForm.get(form), { storedValues, baseValues: new Map(storedValues) });
    state.mark.hidden = true;
    sessionStorage.removeItem(getDraftKey(form));
  });

  // Autosave. `saveIds` lists the requests since the last response: the server may have stored any of them.
  function sendAutosave(form) {
    stateByForm.get(form).saveDeadline = undefined;
    if (hasUnsavedInput(form)) htmx.trigger(form, "save");
  }
  function scheduleAutosave(form, delayMs) {
    const state = stateByForm.get(form);
    clearTimeout(state.saveTimer);
    state.saveTimer = setTimeout(() => sendAutosave(form), delayMs);
  }

  // Returns the body for `ctx`, without unchanged textareas. Each changed field counts as unsaved until a response.
  function buildSaveBody(form, ctx) {
    const state = stateByForm.get(form), body = new URLSearchParams(new FormData(form));
    for (const { name, type } of getFields(form)) {
      if (!isEqual(ctx.sentValues.get(name), state.storedValues.get(name))) state.storedValues.delete(name);
      else if (type === "textarea") body.delete(name);
    }
    const saveId = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
    const ids = { save_id: saveId, unconfirmed_save_ids: state.saveIds.join(" ") };
    for (const [name, value] of Object.entries({ ...ctx.vals, ...ctx.values, ...ids })) body.set(name, value);
    state.saveIds.push(saveId);
    return body;
  }

  // Adds and removes children of `list` to match `storedList`, by data-name. No field that stays is replaced or moved.
  function mergeFieldList(list, storedList, editedNames) {
    const groups = new Map([...list.children].map((group) => [group.dataset.name, group]));
    let previousGroup;
    for (const storedGroup of storedList.children) {
      const group = groups.get(storedGroup.dataset.name) ?? document.importNode(storedGroup, true);
      if (groups.delete(group.dataset.name)) {
        group.querySelector("summary").innerHTML = storedGroup.querySelector("summary").innerHTML;
      } else {
        if (previousGroup) previousGroup.after(group);
        else list.prepend(group);
        htmx.process(group);
      }
      previousGroup = group;
    }
    for (const group of groups.values()) if (!editedNames.has(group.querySelector(FIELD_SELECTOR)?.name)) group.remove();
  }

  // Shows the values in the fragment `storedFields`, except in fields that were edited after `sentValues` were read.
  function mergeStoredFields(form, storedFields, sentValues) {
    const editedEntries = [...readValues(form)].filter(([name, values]) => !isEqual(values, sentValues.get(name)));
    const editedNames = new Set(editedEntries.map(([name]) => name)), storedValues = new Map(sentValues);
    for (const storedList of storedFields.querySelectorAll("[data-field-list]")) {
      mergeFieldList(document.getElementById(storedList.id), storedList, editedNames);
    }
    for (const { name, value } of storedFields.querySelectorAll("input, textarea")) {
      const field = form.elements[name];
      if (!field) continue;
      storedValues.set(name, [value]);
      if (editedNames.has(name) || field.value === value) continue;
      const { selectionStart, selectionEnd } = field;
      field.value = value;
      if (field === document.activeElement) field.setSelectionRange(selectionStart, selectionEnd);
    }
    Object.assign(stateByForm.get(form), { storedValues, baseValues: new Map(storedValues), saveIds: [] });
    saveDraft(form);
  }

  document.addEventListener("htmx:before:request", (event) => {
    const { ctx } = event.detail, form = ctx.scope ?? ctx.sourceElement;
    if (!isAutosaving(form)) return;
    if (!ctx.scope && !hasUnsavedInput(form)) return event.preventDefault(); // the preceding request stored it
    // htmx reads the form when it queues a request. Read it again, since the preceding save changes the revision.
    ctx.sentValues = readValues(form);
    ctx.request.body = buildSaveBody(form, ctx);
    saveDraft(form);
  });
  document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
    if (!ctx.sentValues) return;
    const form = ctx.scope ?? ctx.sourceElement, status = ctx.text === undefined ? undefined : ctx.response.status;
    const template = ctx.target.querySelector("template[data-stored-fields]");
    template?.remove();
    if (template) mergeStoredFields(form, template.content, ctx.sentValues);
    // Retry after a network error, 401 or 5xx. Any other error would recur, unless it refused only the user's action.
    if (status === undefined || status === 401 || status >= 500) scheduleAutosave(form, RETRY_DELAY_MS);
    else if (template || (ctx.scope && status === 400)) scheduleAutosave(form, DEBOUNCE_MS);
  });
  addEventListener("beforeunload", (event) => {
    for (const form of [...document.forms].filter(isAutosaving).filter(hasUnsavedInput)) {
      sendAutosave(form);
      event.preventDefault();
    }
  });

  // Drafts can hold labels, which must not stay on a shared computer.
  document.getElementById("sign-out")?.addEventListener("submit", () => sessionStorage.clear());
})();
