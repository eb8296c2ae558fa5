// A form that can take a while says so on its button, and cannot be sent twice meanwhile.

for (const form of document.querySelectorAll("form[data-busy]")) {
  const button = form.querySelector("button");
  const label = button.textContent;
  const setBusy = (isBusy) => {
    button.disabled = isBusy;
    button.textContent = isBusy ? form.dataset.busy : label;
  };
  form.addEventListener("submit", () => setBusy(true));
  // The Back button can bring the page back as it was left.
  addEventListener("pageshow", () => setBusy(false));
}
