// Gives each command a button that copies it. A page has this script even if it has no other.

for (const command of document.querySelectorAll("pre.command")) {
  const button = Object.assign(document.createElement("button"), { className: "copy", textContent: "Copy" });
  const text = command.textContent ?? "";
  button.onblur = () => (button.textContent = "Copy");
  button.onclick = () =>
    navigator.clipboard.writeText(text).then(
      () => (button.textContent = "Copied"),
      () => (button.textContent = "Not allowed"),
    );
  // A page that is served without TLS has no clipboard.
  if (text.trim() && navigator.clipboard) command.before(button);
}
