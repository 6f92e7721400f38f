const SVG = "http://www.w3.org/2000/svg";
const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";

// Strokes on a grid of 24 by 24.
const PATHS = {
  overview: "M5 20v-7M12 20V4M19 20V9",
  runtime: "M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01",
  runs: "M7 4.5v15l12-7.5z",
  sessions: "M4 5h16v11H10l-4 4v-4H4z",
  approvals: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM9 12l2 2 4-4",
  profiles: "M5 8h14v11H5zM12 8V4M9.5 13v1M14.5 13v1M2 12v3M22 12v3",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  check: "M5 12.5l4.5 4.5L19 7.5",
  cross: "M6 6l12 12M18 6L6 18",
  chevron: "M9 6l6 6-6 6",
  down: "M12 4v15M6 13l6 6 6-6",
  up: "M12 20V5M6 11l6-6 6 6",
  download: "M12 4v11M7 10l5 5 5-5M5 20h14",
  stop: "M6 6h12v12H6z",
  branch: "M6 4v8a4 4 0 0 0 4 4h9M15 12l4 4-4 4",
  info: `${RING}M12 11v5M12 8h.01`,
  warning: "M12 4l9 16H3zM12 10v4M12 17h.01",
};

export function icon(name) {
  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("viewBox", "0 0 24 24");
  picture.setAttribute("class", `icon icon-${name}`);
  picture.setAttribute("aria-hidden", "true");
  picture.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return picture;
}
