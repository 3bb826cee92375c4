// Plays a summary at its true speed, with the SEG's outlines and each frame's score over it.
const byId = (id) => document.getElementById(id);
const player = byId("player");
const { job } = player.dataset;
const loop = JSON.parse(player.dataset.playback);
const canvas = player.querySelector("canvas");
const pen = canvas.getContext("2d");
const slider = byId("position");
const colours = new Map(loop.colours);
const numbers = loop.key_frames.map((keyFrame) => keyFrame.frame);
const READ_AHEAD = 8;

const frames = [];
let outlines = {};
let playback = null; // the playback under way; replacing it stops the one before

function load(position) {
  return (frames[position] ??= new Promise((resolve, reject) => {
    const image = new Image();
    image.onload = () => resolve(image);
    image.onerror = () => {
      delete frames[position];
      reject(new Error("A frame did not load. Reload the page."));
    };
    image.src = `${job}/frames/${position}.jpg`;
  }));
}

// Everything changes at once, so that a mask or a score never stands on another frame.
async function show(position = slider.valueAsNumber) {
  slider.value = position;
  const image = await load(position);
  if (position !== slider.valueAsNumber) return;
  const { frame, severity, b_line_count: bLines } = loop.key_frames[position];
  pen.drawImage(image, 0, 0);
  if (byId("show-masks").checked) drawOutlines(outlines[position] ?? {});
  byId("frame-score").hidden = !byId("show-score").checked;
  byId("frame-score").value = `Frame score ${severity.toFixed(1)} of 3 · B-lines: ${bLines}`;
  byId("frame-number").value = `Source frame ${frame} of ${loop.frames}`;
  for (const end of ["x1", "x2"]) byId("cursor").setAttribute(end, frame);
}

function drawOutlines(paths) {
  pen.lineWidth = (2 * canvas.width) / canvas.clientWidth;
  pen.lineJoin = "round";
  for (const { value: finding } of player.querySelectorAll("[name=finding]:checked")) {
    pen.strokeStyle = colours.get(finding);
    pen.stroke(new Path2D(paths[finding]));
  }
}

async function play() {
  const mine = (playback = {});
  byId("play").textContent = "Pause";
  let due = performance.now();
  while (playback === mine) {
    const next = (slider.valueAsNumber + 1) % numbers.length;
    const step = Math.max(next, 1);
    for (let ahead = 0; ahead < READ_AHEAD; ahead++) load((next + ahead) % numbers.length);
    due = Math.max(due + (loop.times[step] - loop.times[step - 1] || 100), performance.now());
    await new Promise((resolve) => setTimeout(resolve, due - performance.now()));
    if (playback === mine) await show(next);
  }
}

function pause() {
  playback = null;
  byId("play").textContent = "Play";
}

function seek(event) {
  const { left, width } = byId("chart").getBoundingClientRect();
  const frame = ((event.clientX - left) / width) * loop.frames + 0.5;
  const distances = numbers.map((number) => Math.abs(number - frame));
  pause();
  show(distances.indexOf(Math.min(...distances)));
}

byId("play").addEventListener("click", () => (playback ? pause() : play()));
byId("chart").addEventListener("click", seek);
slider.addEventListener("input", pause);
player.addEventListener("input", () => show());
addEventListener("unhandledrejection", ({ reason }) => {
  pause();
  byId("frame-number").value = reason.message;
});

const aspect = (loop.columns * loop.pixel_width) / loop.rows;
canvas.style.aspectRatio = aspect;
canvas.style.width = `min(100%, ${62 * aspect}vh)`;
show(numbers.indexOf(loop.worst_frame));
outlines = await (await fetch(`${job}/outlines.json`)).json();
await show();
player.dataset.ready = "";
