// MLflow and notebooks show the report in a frame that may follow no link, not even to its own sections.
const dialog = document.querySelector("dialog");
dialog.querySelector("button").addEventListener("click", () => dialog.close());
if (window.top !== window) {
  document.addEventListener("click", (event) => {
    const address = event.target.closest("a")?.getAttribute("href");
    if (!address) return;
    event.preventDefault();
    if (address.startsWith("#")) {
      const top = document.querySelector(address).getBoundingClientRect().top;
      return scrollBy(0, top - document.querySelector("nav").offsetHeight);
    }
    dialog.querySelector("p").textContent =
      `This frame cannot open files. ${address} lies beside report.html; in MLflow, it is in the list on the left.`;
    dialog.querySelector("pre").textContent = document.getElementById(address)?.content.textContent ?? "";
    dialog.showModal();
  });
}
