// Names come from files and from the model, so they only ever enter the page as text.
const form = document.getElementById("upload");
const download = document.getElementById("download");
const progress = document.getElementById("progress");
const atOnce = !document.getElementById("send");
const lines = [];
let queue = Promise.resolve();
let waiting = 0;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addRow(body, cells) {
  const row = add(body, "tr");
  return cells.map((textContent, place) => add(row, place ? "td" : "th", { textContent }));
}

const percent = (share) => (share > 0.995 ? "over 99%" : share < 0.005 ? "under 1%" : `${Math.round(100 * share)}%`);

function show(name, answer) {
  const card = document.getElementById("result").content.firstElementChild.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  part("h3").textContent = name;
  part(".status").classList.toggle("refer", answer.refer !== false);
  document.getElementById("results").prepend(card);
  if (!answer.predicted) {
    part(".status").textContent = `Not read. ${answer.detail}`;
    part(".pair").remove();
    return;
  }
  part(".status").textContent = answer.refer ? `Refer to a person. ${answer.reason}` : "Not referred.";
  part(".call").textContent = answer.predicted;
  for (const [alt, jpeg] of [["The image", answer.picture], ["Where the network found this class", answer.heat_map]]) {
    if (!jpeg) continue;
    const figure = add(part(".images"), "figure");
    add(figure, "img", { src: `data:image/jpeg;base64,${jpeg}`, alt });
    add(figure, "figcaption", { textContent: alt });
  }
  for (const [label, value] of Object.entries(answer.probabilities)) {
    add(addRow(part(".chances"), [label, "", percent(value)])[1], "meter", { value });
  }
  const phased = answer.votes.some((one) => one.phase > 1);
  for (const one of answer.votes) {
    addRow(part(".votes"), [(phased ? `Phase ${one.phase}: ` : "") + one.voter, one.vote, percent(one.probability)]);
  }
  part(".remarks").textContent = answer.notes.join(" ");
  lines.push(...answer.csv.slice(lines.length ? 1 : 0));
  download.hidden = false;
}

function send(name, body) {
  progress.textContent = `Reading ${++waiting} more…`;
  queue = queue.then(async () => {
    const answer = await fetch("predict?details=true", { method: "POST", body })
      .then((response) => response.json())
      .catch(() => ({ detail: "The server did not answer, or refused the file's size. Is it still running?" }));
    show(name, answer);
    progress.textContent = --waiting ? `Reading ${waiting} more…` : "";
  });
}

function submit() {
  if (form.dataset.batch === "no") {
    send(form.querySelector("[type=file]").files[0]?.name ?? "This case", new FormData(form));
    return;
  }
  for (const file of form.image.files) {
    const body = new FormData(form);
    body.set("image", file);
    send(file.name, body);
  }
  form.image.value = "";
}

form.addEventListener("change", () => atOnce && submit());
form.addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
addEventListener("dragover", (event) => {
  event.preventDefault();
  form.classList.add("over");
});
addEventListener("dragleave", () => form.classList.remove("over"));
addEventListener("drop", (event) => {
  event.preventDefault();
  form.classList.remove("over");
  // A volume's files go to the field that they are dropped on, or else to the first that is empty.
  const inputs = [...form.querySelectorAll("[type=file]")];
  const aimed = event.target.closest?.("label")?.querySelector("[type=file]");
  (aimed ?? inputs.find((one) => !one.files.length) ?? inputs[0]).files = event.dataTransfer.files;
  if (atOnce) submit();
});
download.addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "predictions.csv" }).click();
  URL.revokeObjectURL(href);
});
