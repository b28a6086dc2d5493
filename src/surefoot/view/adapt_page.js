// On a phone, put the panel under the scene and not over it.
document.head.appendChild(document.createElement("style")).textContent = `
  div:has(> div[style*="max-height: 60%"]) { flex-direction: column; }
  div[style*="max-height: 60%"] {
    position: relative !important; flex: none; width: 100% !important; max-height: 45% !important;
  }
  div[style*="max-height: 60%"] div[style*="width: 20em"] { width: 100vw !important; }
  div:has(~ div[style*="max-height: 60%"]):has(canvas) { height: 0 !important; }
`;

// A control that kept the focus after a click would take the space bar and the arrow keys.
document.addEventListener("click", (event) => {
  const isChoice = event.target.closest("[role=option], canvas");
  setTimeout(() => {
    const focused = document.activeElement;
    if (event.detail && (isChoice || focused.matches("button, [type=checkbox], [role=slider]"))) {
      focused.blur();
    }
  });
}, true);

// A number's box would turn "-0" into "0" as it is typed, and so "-0.3" into "0.3".
document.addEventListener("input", (event) => {
  if (/^-0\.?0*$/.test(event.target.value)) event.stopPropagation();
}, true);
