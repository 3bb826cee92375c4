// Plays one loop at its true speed, and saves each answer as it is given.
const byId = (id) => document.getElementById(id);
const canvas = document.querySelector("canvas");
const slider = byId("position");
const choices = [...byId("answers").querySelectorAll("button")];
const frames = [];
let playback = null; // the playback under way; replacing it stops the one before
let saving = Promise.resolve(); // answers are sent one after another, so that the last one stands
let unsaved = {};

async function request(url, options) {
  const response = await fetch(url, options);
  if (response.status === 401) throw new Error("You are signed out. Open the printed link again.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function complain(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

function setStatus(text, tone) {
  Object.assign(byId("saved"), { value: text, className: `badge ${tone}`, hidden: false });
}

function choose(button) {
  const pressed = button.ariaPressed !== "true";
  const excludes = (other) => [button.name, other.name].includes("not_lung");
  for (const other of choices) {
    if (other.name === button.name || (pressed && excludes(other))) {
      other.ariaPressed = false;
      unsaved[other.name] = null;
    }
  }
  button.ariaPressed = pressed;
  if (pressed) unsaved[button.name] = Number(button.value);
  setStatus("Saving", "warn");
  saving = saving.then(save);
}

// What could not be saved goes with the next try.
async function save() {
  const answers = unsaved;
  if (!Object.keys(answers).length) return;
  unsaved = {};
  try {
    const headers = { "Content-Type": "application/json" };
    const body = JSON.stringify(answers);
    await request(location.pathname, { method: "PATCH", headers, body, keepalive: true });
    complain("");
    if (!Object.keys(unsaved).length) setStatus("Saved", "good");
  } catch (error) {
    unsaved = { ...answers, ...unsaved };
    setStatus("Not saved", "bad");
    complain(`Not saved: ${error.message}`);
  }
}

async function leave(event) {
  const { href } = event.currentTarget;
  event.preventDefault();
  await (saving = saving.then(save));
  if (!Object.keys(unsaved).length) location.assign(href);
}

async function show(position) {
  slider.value = position;
  const image = await createImageBitmap(frames[position].jpeg);
  Object.assign(canvas, { width: image.width, height: image.height });
  canvas.getContext("2d").drawImage(image, 0, 0);
  image.close();
}

async function play() {
  const mine = (playback = {});
  let due = performance.now();
  while (playback === mine && frames.length > 1) {
    const next = (slider.valueAsNumber + 1) % frames.length;
    const step = Math.max(next, 1);
    due = Math.max(due + frames[step].time - frames[step - 1].time, performance.now());
    await new Promise((resolve) => setTimeout(resolve, due - performance.now()));
    if (playback === mine) await show(next);
  }
}

async function load() {
  const film = await (await request(`${location.pathname}/frames`)).arrayBuffer();
  const numbers = new DataView(film);
  for (let at = 0; at < film.byteLength; ) {
    const end = at + 8 + numbers.getUint32(at + 4);
    frames.push({ time: numbers.getUint32(at), jpeg: new Blob([film.slice(at + 8, end)]) });
    at = end;
  }
  slider.max = frames.length - 1;
  await show(0);
  play();
}

for (const button of choices) button.addEventListener("click", () => choose(button));
for (const link of document.querySelectorAll("main a")) link.addEventListener("click", leave);
byId("play").addEventListener("click", () => (playback ? (playback = null) : play()));
slider.addEventListener("input", () => {
  playback = null;
  show(slider.valueAsNumber);
});
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === slider && event.key.startsWith("Arrow")) return; // steps through frames
  const key = CSS.escape(event.key === " " ? "Space" : event.key);
  const control = document.querySelector(`[aria-keyshortcuts~="${key}" i]`);
  if (!control) return;
  event.preventDefault();
  if (!event.repeat) control.click();
});

load().catch((error) => complain(`This loop cannot be played: ${error.message}`));
