// A classic script, so that it runs before the first paint.
try {
  const theme = localStorage.getItem("odr-theme");
  if (theme) document.documentElement.dataset.theme = theme;
} catch {
  // Without storage, the system's theme holds.
}
