const box = document.getElementById("search");
const cases = [...document.querySelectorAll("#cases > details")].map((node) => [node, node.textContent.toLowerCase()]);
const count = document.getElementById("count");

function filter() {
  const words = box.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const [node, text] of cases) {
    node.hidden = !words.every((word) => text.includes(word));
    shown += !node.hidden;
  }
  count.textContent = `${shown} of ${cases.length}`;
}

box.hidden = false;
box.addEventListener("input", filter);
filter();
