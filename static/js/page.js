// Shared by every page: keyboard shortcuts, dialogs and copy buttons.
(() => {
  // data-key="x" clicks the element on that key. In a text field only data-key="Ctrl+Enter" works.
  document.addEventListener("keydown", (event) => {
    if (event.isComposing || event.altKey) return;
    const isTextField = event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
    const dialog = document.querySelector("dialog[open]");
    const hasModifier = event.ctrlKey || event.metaKey;
    if (isTextField && event.key === "Escape" && !dialog) return event.target.blur();
    if (isTextField && !hasModifier) return;
    if (event.key === "Enter" && !hasModifier && event.target.matches("a, button, summary")) {
      return void (event.repeat && event.preventDefault());
    }
    const key = (hasModifier ? "Ctrl+" : "") + (event.key.length === 1 ? event.key.toLowerCase() : event.key);
    const shortcutElements = [...(dialog ?? document).querySelectorAll("[data-key]")];
    const target = shortcutElements.find((element) => element.dataset.key.split(" ").includes(key));
    if (!target) return;
    event.preventDefault();
    // Ignore auto-repeat unless the element has data-repeats, so that a held key cannot submit unread items.
    if (event.repeat && !("repeats" in target.dataset)) return;
    if (target.matches("textarea, input[type=text], input[type=search]")) target.focus();
    else target.click();
  });

  document.addEventListener("click", ({ target }) => {
    const openButton = target.closest("[data-opens]");
    if (openButton) {
      const dialog = document.getElementById(openButton.dataset.opens);
      dialog.showModal();
      dialog.dispatchEvent(new Event("opened"));
    }
    if (target.closest("[data-closes]")) target.closest("dialog").close();
    if (target.closest("[data-back]")) history.back();
    const copyButton = target.closest("[data-copies]");
    if (copyButton) {
      const field = document.getElementById(copyButton.dataset.copies);
      field.select();
      navigator.clipboard?.writeText(field.value);
    }
  });
})();
