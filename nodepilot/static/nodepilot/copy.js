// Copies a secret that is shown once.

const [secret, button] = ["secret", "copy"].map((id) => document.getElementById(id));

button.addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(secret.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served without TLS has no clipboard.
    getSelection().selectAllChildren(secret);
    button.textContent = "Now press Ctrl+C";
  }
});
