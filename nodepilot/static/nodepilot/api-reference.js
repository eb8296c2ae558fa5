// Swagger UI's own page starts it from an inline script, which the CSP forbids.
const reference = document.getElementById("reference");

// It follows the admin's theme switch.
const theme = localStorage.getItem("theme");
const system = matchMedia("(prefers-color-scheme: dark)");
system.onchange = () =>
  document.documentElement.classList.toggle("dark-mode", theme === "dark" || (theme !== "light" && system.matches));
system.onchange();

SwaggerUIBundle({
  domNode: reference,
  url: reference.dataset.schema,
  deepLinking: true,
  // The default is a service on the internet.
  validatorUrl: null,
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = reference.dataset.csrfToken;
    return request;
  },
});
