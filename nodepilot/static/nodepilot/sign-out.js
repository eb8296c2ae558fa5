// The designer keeps unsaved work in the browser, where the next person at this computer must not find it.

const unsavedKeys = () => Object.keys(localStorage).filter((key) => key.startsWith("nodepilot.unsaved."));

function removeUnsavedWork() {
  // Tells a designer that is still open not to put its own back.
  localStorage.setItem("nodepilot.signedOutAt", Date.now());
  for (const key of unsavedKeys()) localStorage.removeItem(key);
}

if ("signedOut" in document.currentScript.dataset) removeUnsavedWork();

// A session that has expired is sent straight to the login page, so this cannot be left to the next page.
document.getElementById("logout-form")?.addEventListener("submit", (event) => {
  const question = "Logging out removes the unsaved changes that the designer keeps in this browser. Log out?";
  if (!unsavedKeys().length || confirm(question)) removeUnsavedWork();
  else event.preventDefault();
});
