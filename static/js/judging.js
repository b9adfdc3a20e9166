// The labelling and review forms: enables the controls that apply, and selects the first wrong step.
(() => {
  const container = document.getElementById("desk");
  const getCurrentForm = () => container.querySelector("form.desk");
  const getStepInputs = (form) => [...form.querySelectorAll("[name=wrong_step]")];

  // Disables the controls of `form` that do not apply, so they are not submitted. Fieldsets keep their values.
  function updateControls(form) {
    const { elements } = form;
    const isLocked = "locked" in form.dataset;
    const codes = new Map(); // the selected label of each side that applies; "" if none is selected yet
    for (const fieldset of form.querySelectorAll("[data-labels-of]")) {
      const { labelsOf: side, prerequisite } = fieldset.dataset;
      const applies = !prerequisite || codes.get(prerequisite) === "correct";
      fieldset.disabled = isLocked || !applies;
      if (applies) codes.set(side, elements[side].value);
    }
    for (const fieldset of form.querySelectorAll("[data-details-of]")) {
      const isFaulty = !["", "correct"].includes(codes.get(fieldset.dataset.detailsOf) ?? "");
      fieldset.disabled = isLocked || !isFaulty;
      const stepOutput = fieldset.elements["step-shown"];
      if (!stepOutput) continue;
      for (const step of getStepInputs(form)) {
        step.disabled = fieldset.disabled;
        if (!isFaulty) step.checked = false;
      }
      stepOutput.value = getStepInputs(form).find((step) => step.checked)?.value ?? "";
    }
    elements.note.disabled = isLocked;
    elements.save.disabled = isLocked || !codes.values().every(Boolean);
  }

  // Sets the label and detail inputs of `form` from `values`, a Map or URLSearchParams keyed by input name.
  function fillInputs(form, values) {
    for (const input of form.querySelectorAll("input:not([type=hidden])")) {
      if (input.type === "radio" || input.type === "checkbox") input.checked = values.get(input.name) === input.value;
      else input.value = values.get(input.name) ?? "";
    }
  }

  const handleChange = (form) => form.dispatchEvent(new Event("input", { bubbles: true }));
  const updateCurrentForm = () => getCurrentForm() && updateControls(getCurrentForm());

  // Returns the index of the step to select when `offset` is 1 (J) or -1 (K). With no step selected, that is the first
  // step that starts in the viewport, or else the step that fills it.
  function findAdjacentStepIndex(stepInputs, offset) {
    const selectedIndex = stepInputs.findIndex((step) => step.checked);
    if (selectedIndex >= 0) return Math.min(selectedIndex + offset, stepInputs.length - 1);
    const tops = stepInputs.map((step) => step.closest("li").getBoundingClientRect().top);
    const visibleIndex = tops.findIndex((top) => top >= 0 && top < innerHeight);
    return visibleIndex >= 0 ? visibleIndex : Math.max(0, tops.findLastIndex((top) => top < 0));
  }

  function selectStep(form, selectedStep) {
    for (const step of getStepInputs(form)) step.checked = step === selectedStep;
    selectedStep?.closest("li").scrollIntoView({ block: "nearest" });
    handleChange(form);
  }

  // Moves the shortcut that copies a vote's labels to the button after `usedButton`, so that it cycles through them.
  function moveCopyShortcut(form, usedButton) {
    const buttons = [...form.querySelectorAll("[data-labels]")];
    const holder = buttons.find((button) => button.dataset.key), { key } = holder.dataset;
    const nextButton = buttons[(buttons.indexOf(usedButton) + 1) % buttons.length];
    delete holder.dataset.key;
    nextButton.dataset.key = key;
    nextButton.append(holder.querySelector("kbd"));
  }

  for (const type of ["input", "form:restored"]) container.addEventListener(type, updateCurrentForm);

  container.addEventListener("click", ({ target }) => {
    const form = getCurrentForm();
    const stepButton = target.closest("[data-step]");
    const clickedStep = target.closest(".steps .prose")?.parentElement.querySelector("input:enabled");
    const copyLabelsButton = target.closest("[data-labels]");
    if (stepButton) {
      const stepInputs = getStepInputs(form);
      selectStep(form, stepInputs[findAdjacentStepIndex(stepInputs, Number(stepButton.dataset.step))]);
    } else if (clickedStep && getSelection().isCollapsed) {
      selectStep(form, clickedStep.checked ? null : clickedStep);
    } else if (copyLabelsButton) {
      fillInputs(form, new URLSearchParams(copyLabelsButton.dataset.labels));
      moveCopyShortcut(form, copyLabelsButton);
      handleChange(form);
    }
    // Remove focus, so that Enter submits the form instead of activating the clicked button again.
    (stepButton ?? copyLabelsButton)?.blur();
  });

  container.addEventListener("htmx:before:swap", ({ detail: { ctx } }) => {
    if (ctx.target !== container || ctx.request.method !== "POST") return;
    // Progress requests are throttled on a large batch, so increment the user's vote count locally.
    const voteCounter = ctx.sourceElement.matches("[data-new]") && document.getElementById("own-votes");
    if (voteCounter) {
      voteCounter.textContent = (Number(voteCounter.textContent.replaceAll(",", "")) + 1).toLocaleString("en");
    }
    htmx.trigger(document.body, "judged");
  });
  container.addEventListener("htmx:after:settle", ({ target }) => target === container && updateCurrentForm());
  document.getElementById("guide").addEventListener("close", () => {
    // The close event is asynchronous: a later keystroke may already have opened another dialog.
    if (!document.querySelector("dialog[open]")) document.activeElement.blur();
  });
  updateCurrentForm();
})();
