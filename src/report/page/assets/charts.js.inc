R"js(
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function extentOf(values) {
  if (!values.length) return [0, 1];
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}

function roundTicks(low, high, wanted) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.8 * rough);
  const first = Math.ceil(low / gap);
  const length = clamp(Math.floor(high / gap) - first + 1 || 0, 0, 12);
  return Array.from({length}, (_, index) => (first + index) * gap);
}

/** Maps values to the pixels `from` to `to`. */
function scaleOf([low, high], from, to, wantedTicks, isLog = false) {
  if (low === high) {
    const margin = Math.abs(low) / 10 || 1;
    [low, high] = [low - margin, high + margin];
  }
  const warp = isLog ? Math.log10 : (value) => value;
  const scale = (value) =>
    from + ((warp(value) - warp(low)) / (warp(high) - warp(low))) * (to - from);
  scale.ticks = roundTicks(low, high, wantedTicks);
  if (isLog && high / low > 10) {
    const powers = roundTicks(warp(low), warp(high), Math.min(wantedTicks, warp(high / low)));
    const factors = high / low > 1000 ? [1] : [0.3, 1, 3];
    const ticks = new Set(powers.flatMap((power) => factors.map((factor) => factor * 10 ** power)));
    scale.ticks = [...ticks].filter((tick) => tick >= low && tick <= high);
  }
  return scale;
}

const resizing = new ResizeObserver((changes) => changes.forEach(({target}) => target.redraw()));

/** Calls `draw(picture, width, box)` whenever the width changes, so that text keeps its size. */
function chart(height, draw) {
  const box = html("div.chart", {style: `height: ${height}px`});
  box.redraw = () => {
    if (!box.isConnected) return resizing.unobserve(box);
    if (box.clientWidth === 0) return;
    const picture = svg("svg", {width: box.clientWidth, height, role: "img"});
    draw(picture, box.clientWidth, box);
    box.replaceChildren(picture);
  };
  resizing.observe(box);
  return box;
}

function label(x, y, anchor, text) {
  return svg("text", {x, y, "text-anchor": anchor}, text);
}

function drawLine(picture, line, x, y, isShown) {
  const place = (index, values) => `${x(line.xs[index]).toFixed(1)},${y(values[index]).toFixed(1)}`;
  const shown = [...line.ys.keys()].filter((index) => isShown(line.ys[index]));
  if (line.lows) {
    const banded = shown.filter((index) => isShown(line.lows[index]));
    const points = banded.map((index) => place(index, line.lows));
    points.push(...banded.reverse().map((index) => place(index, line.highs)));
    picture.append(svg("polygon", {points: points.join(" "), fill: line.color, opacity: 0.14}));
  }
  const joint = (index) =>
    (isShown(line.ys[index - 1] ?? null) ? "L" : `M${place(index, line.ys)}L`);
  picture.append(
    svg("path", {
      d: shown.map((index) => joint(index) + place(index, line.ys)).join(""),
      fill: "none",
      stroke: line.color,
      opacity: line.isFaint ? 0.4 : 1,
      "stroke-width": line.isFaint ? 1.2 : 1.8,
      "stroke-linejoin": "round",
      "stroke-linecap": "round",
    }),
  );
  for (const index of shown.length <= 30 && !line.isFaint ? shown : []) {
    picture.append(
      svg("circle", {cx: x(line.xs[index]), cy: y(line.ys[index]), r: 2.6, fill: line.color}));
  }
  for (const index of line.nonFinite ?? []) {
    picture.append(
      fillIn(label(x(line.xs[index]), 8, "middle", "×"), {style: "fill: var(--bad)"}, []));
  }
}

function describePoint(line, index, describeX) {
  const notes = [describeX(line.xs[index])];
  if (line.lows && line.lows[index] !== null) {
    notes.push(`from ${number(line.lows[index])} to ${number(line.highs[index])}`);
  }
  if (line.nonFinite?.includes(index) && line.ys[index] !== null) notes.push("some not finite");
  return [
    swatch(line.color),
    `${line.name} `,
    html("b", {}, number(line.ys[index], 6)),
    html("span.soft", {}, ` ${notes.join(", ")}`),
  ];
}

/** Each line has `name`, `color`, `xs` and `ys`, and may have a band from `lows` to `highs`. */
function lineChart(lines, {height = 190, isLog = false, tickX = compact, describeX} = {}) {
  describeX ??= (step) => `at step ${count(step)}`;
  const values = lines.flatMap((line) => [...line.ys, ...(line.lows ?? []), ...(line.highs ?? [])]);
  isLog &&= values.some((value) => value > 0);
  const isShown = (value) => value !== null && (!isLog || value > 0);
  return chart(height, (picture, width, box) => {
    const ticks = Math.max(height / 45, 4);
    const y = scaleOf(extentOf(values.filter(isShown)), height - 22, 10, ticks, isLog);
    const left = 10 + 6.5 * Math.max(3, ...y.ticks.map((tick) => number(tick, 6).length));
    const x = scaleOf(extentOf(lines.flatMap((line) => line.xs)), left, width - 8, width / 90);
    for (const tick of y.ticks) {
      picture.append(svg("line", {class: "grid", x1: left, x2: width, y1: y(tick), y2: y(tick)}));
      picture.append(label(left - 6, y(tick) + 4, "end", number(tick, 6)));
    }
    picture.append(...x.ticks.map((tick) => label(x(tick), height - 4, "middle", tickX(tick))));
    lines.forEach((line) => drawLine(picture, line, x, y, isShown));
    const marks = picture.appendChild(svg("g", {}));
    const describe = (at) => {
      marks.replaceChildren(
        svg("line", {class: "cursor", x1: at, x2: at, y1: 10, y2: height - 22}));
      return lines.map((line) => {
        const distances = line.xs.map((value) => Math.abs(x(value) - at));
        const index = distances.indexOf(Math.min(...distances));
        if (isShown(line.ys[index])) {
          marks.append(
            svg("circle", {cx: x(line.xs[index]), cy: y(line.ys[index]), r: 4, fill: line.color}));
        }
        return describePoint(line, index, describeX);
      });
    };
    onHover(box, describe, () => marks.replaceChildren());
  });
}

/** `range` lets the histograms of several steps share an axis. */
function histogramChart({edges, counts}, color, height, range = [edges[0], edges.at(-1)]) {
  if (!counts.length) return remark("No finite values");
  const edge = (index) =>
    edges.length > 2 ? edges[index] : edges[0] + ((edges[1] - edges[0]) * index) / counts.length;
  // A spike, such as a ReLU's at zero, is cut off so that the rest keeps its shape.
  const [most, second = 0] = [...counts].sort((a, b) => b - a);
  const top = second > 0 && most > 4 * second ? 1.6 * second : most;
  return chart(height, (picture, width, box) => {
    const x = scaleOf(range, 8, width - 8, width / 80);
    const base = height - 18;
    counts.forEach((value, index) => {
      const size = value && Math.max((Math.min(value, top) / top) * (base - 4), 1);
      const left = x(edge(index));
      const across = Math.max(x(edge(index + 1)) - left - 0.6, 2);
      picture.append(
        svg("rect", {x: left, y: base - size, width: across, height: size, fill: color}));
      if (value > top) {
        const isLeft = left < width / 2;
        picture.append(label(isLeft ? left + across + 3 : left - 3, 12, isLeft ? "start" : "end",
                             `↑ ${compact(value)}`));
      }
    });
    picture.append(svg("line", {class: "grid", x1: 0, x2: width, y1: base, y2: base}));
    picture.append(...x.ticks.map((tick) => label(x(tick), height - 4, "middle", number(tick, 6))));
    onHover(box, (at) => {
      const index = Math.max(counts.findLastIndex((_, bin) => x(edge(bin)) <= at), 0);
      const bounds = `from ${number(edge(index))} to ${number(edge(index + 1))}`;
      return [[html("b", {}, count(counts[index])), ` ${bounds}`]];
    });
  });
}

function statistics(histogram) {
  const names = histogram.count > 0 ? ["mean", "std", "min", "max"] : [];
  const parts = names.map((name) => `${name}\u00a0${number(histogram[name], 3)}`);
  if (histogram.zeros) parts.push(`${percent(histogram.zeros / histogram.count)}\u00a0zero`);
  const trouble =
    histogram.non_finite > 0 && html("b.bad", {}, ` ${count(histogram.non_finite)} not finite`);
  return remark(parts.join(" · "), trouble);
}
)js"
