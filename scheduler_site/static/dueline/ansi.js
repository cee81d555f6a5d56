// Splits terminal output into runs of one style. Colours and weight are kept; other escapes go.
const ESCAPE = /\x1b(?:\[([0-?]*)[ -/]*([@-~])|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g;
const UNFINISHED = /(?:\x1b(?:\[[0-?]{0,64}|\][^\x07\x1b\n]{0,2000}\x1b?|[ -/])?|\r)$/;
const NAMED = ["#7b8494", "#f87171", "#4ade80", "#facc15", "#60a5fa", "#e879f9", "#22d3ee", "#e5e7eb"];
const SWITCHES = {
  1: { fontWeight: "bold" },
  2: { opacity: ".7" },
  3: { fontStyle: "italic" },
  4: { textDecoration: "underline" },
  22: { fontWeight: "", opacity: "" },
  23: { fontStyle: "" },
  24: { textDecoration: "" },
  39: { color: "" },
  49: { backgroundColor: "" },
};

function indexed(number) {
  if (number < 16) return NAMED[number % 8];
  if (number >= 232) return `rgb(${Array(3).fill(8 + 10 * (number - 232))})`;
  const level = (step) => (step % 6 ? 55 + 40 * (step % 6) : 0);
  return `rgb(${[36, 6, 1].map((unit) => level(Math.floor((number - 16) / unit)))})`;
}

function restyle(style, parameters) {
  const codes = parameters.split(/[;:]/).map(Number);
  while (codes.length) {
    const code = codes.shift();
    const kind = Math.floor(code / 10);
    if (code === 0) {
      style = {};
    } else if (code in SWITCHES) {
      style = { ...style, ...SWITCHES[code] };
    } else if ([3, 4, 9, 10].includes(kind)) {
      let colour = NAMED[code % 10];
      if (code % 10 === 8) colour = codes.shift() === 5 ? indexed(codes.shift()) : `rgb(${codes.splice(0, 3)})`;
      const behind = { backgroundColor: `color-mix(in srgb, ${colour} 40%, transparent)` };
      style = { ...style, ...(kind % 3 === 0 ? { color: colour } : behind) };
    }
  }
  return style;
}

// One for each stream: a style, or half an escape, carries over to the stream's next piece.
export class AnsiReader {
  style = {};
  rest = "";

  *read(piece) {
    let text = this.rest + piece;
    this.rest = text.slice(-2100).match(UNFINISHED)?.[0] ?? "";
    text = text.slice(0, text.length - this.rest.length).replace(/\r\n?/g, "\n");
    let start = 0;
    for (const match of text.matchAll(ESCAPE)) {
      if (match.index > start) yield [text.slice(start, match.index), this.style];
      if (match[2] === "m") this.style = restyle(this.style, match[1]);
      start = match.index + match[0].length;
    }
    if (start < text.length) yield [text.slice(start), this.style];
  }
}
