// The server carries a form out once anyway. But a browser shows only the last answer,
// and some things are only in the first, such as a new token's secret.

addEventListener("click", (event) => {
  const button = event.target.closest("button, input");
  if (event.detail > 1 && button?.type === "submit" && button.form?.getAttribute("method") === "post") {
    event.preventDefault();
  }
});
