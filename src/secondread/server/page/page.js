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
  const own = answer.probabilities[answer.predicted];
  if (own < Math.max(...Object.values(answer.probabilities))) {
    const [reached, needed] = [own, answer.threshold].map((share) => `${Number((100 * share).toPrecision(2))}%`);
    part(".threshold").textContent = `Not the most probable class, but at ${reached} it reaches its threshold of ${needed}.`;
  }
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

// The form is emptied each time, so that nothing of one patient is sent with the next.
function submit() {
  const chosen = [...form.querySelectorAll("[type=file]")].filter((input) => input.files.length);
  if (!atOnce) {
    const titles = chosen.map(({ name, files }) => `${name}: ${files[0].name}${files[1] ? ` and ${files.length - 1} more` : ""}`);
    send(titles.join(", ") || "No file", new FormData(form));
  }
  for (const file of atOnce ? form.image.files : []) {
    const body = new FormData();
    body.set("image", file);
    send(file.name, body);
  }
  form.reset();
}

function give(input, files) {
  const transfer = new DataTransfer();
  files.forEach((file) => transfer.items.add(file));
  if (files.length) input.files = transfer.files;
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
  // Files go to the field that they are dropped on. Elsewhere, a mask is known by its name.
  const files = [...event.dataTransfer.files];
  const aimed = event.target.closest?.("label")?.querySelector("[type=file]");
  const masks = form.mask ? files.filter((file) => /(^|[^a-z])(mask|seg|segmentation|label|roi|rs|rtstruct)([^a-z]|$)/i.test(file.name)) : [];
  if (aimed && aimed !== form.image) give(aimed, files);
  else if (form.image) {
    give(form.image, files.filter((file) => !masks.includes(file)));
    give(form.mask, masks);
  }
  if (atOnce) submit();
});
download.addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "predictions.csv" }).click();
  URL.revokeObjectURL(href);
});
