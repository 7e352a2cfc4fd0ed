// Draws a raw frame with its correction applied, and the boxes on top.

import { painter, resize } from "./painters.js";

const UNCHANGED = { colour: [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0], maps: { side: 1, ranges: [1, 0, 0, 0], values: "AAAAAAAA" } };

const overlay = document.getElementById("overlay");
const picture = painter(document.getElementById("picture"));
const sizeOf = (source) => [source.videoWidth ?? source.width, source.videoHeight ?? source.height];
export const { draw } = picture;

export function take(source, head) {
  const [width, height, aspect] = head.size;
  document.getElementById("frame").style.setProperty("--shape", (width * aspect) / height);
  picture.take(source, sizeOf(source), head.colour ? head : UNCHANGED);
}

// At the screen's own resolution, so that labels are as large on a phone as on a desktop.
export function drawMarks(head, boxes, setup, split) {
  const { clientWidth: width, clientHeight: height } = overlay;
  resize(overlay, Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio));
  const context = overlay.getContext("2d");
  const font = Math.max(12, width / 90);
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = `600 ${font}px system-ui, sans-serif`;
  context.lineWidth = font / 8;
  const tag = (text, x, y, colour, leftward) => {
    const length = context.measureText(text).width + font / 2;
    [x, y] = [Math.max(0, Math.min(leftward ? x - length : x, width - length)), Math.max(y - font * 1.3, 0)];
    context.fillStyle = colour;
    context.fillRect(x, y, length, font * 1.3);
    context.fillStyle = "#000";
    context.fillText(text, x + font / 4, y + font);
  };
  const [across, down] = [width / head.size[0], height / head.size[1]];
  for (const [left, top, right, bottom, score, kind, track] of boxes.reverse()) {
    context.strokeStyle = setup.colours[kind % setup.colours.length];
    context.strokeRect(left * across, top * down, (right - left) * across, (bottom - top) * down);
    const details = width < 600 ? "" : `${track ? ` #${track}` : ""} ${(score / 100).toFixed(2)}`;
    tag(setup.classes[kind] + details, left * across, top * down, context.strokeStyle);
  }
  if (split > 0 && split < 1) {
    tag("Enhanced", split * width - 4, height - 4, "#fff", true);
    tag("Raw", split * width + 4, height - 4, "#fff");
    context.fillStyle = "#fff";
    context.fillRect(split * width - 1, 0, 2, height);
    context.fillRect(split * width - 5, height / 2 - 14, 10, 28);
  }
}
