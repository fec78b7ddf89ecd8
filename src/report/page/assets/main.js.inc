R"js(
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const setTheme = (isDark) => (document.documentElement.dataset.theme = isDark ? "dark" : "light");
const flipTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");
prefersDark.onchange = () => setTheme(prefersDark.matches);
setTheme(prefersDark.matches);

const links = html("nav.row");
const sections = html("main");

/** A part that cannot be drawn, as from a file that was edited, must not take the others along. */
function attempt(make, run) {
  try {
    return make(run);
  } catch (error) {
    console.error(error);
    return {title: "Not shown", body: html("p.note", {}, `A part could not be drawn: ${error}`)};
  }
}

function drawSection({title, short = title, controls, body}) {
  const heading = html("div.row", {}, html("h2.grow", {}, title), controls);
  return html("section", {id: short.toLowerCase(), "data-link": short}, heading, body);
}

const drawSections = (makers, run) =>
  makers.map((make) => attempt(make, run)).filter(Boolean).map(drawSection);
const ofOneRun = html("div");

function showRun(run) {
  ofOneRun.replaceChildren(
    ...drawSections([inputsSection, confusionSection, networkSection, loggedSection], run));
  const linked = [...sections.querySelectorAll("[data-link]")];
  links.replaceChildren(
    ...linked.map((section) => html("a", {href: `#${section.id}`}, section.dataset.link)));
}

function runChooser() {
  const options = runs.map((run) => html("option", {}, run.name));
  const select = html("select", {onchange: () => showRun(runs[select.selectedIndex])}, options);
  return html("section", {}, html("label.row", {}, html("h2", {}, "A closer look at"), select));
}

function header() {
  const [run] = runs;
  const title = runs.length > 1 ? `${runs.length} runs` : run.name;
  const position = curveNames.length ?
    `step ${count(run.step)} · epoch ${count(run.epoch + 1)} · ${duration(run.seconds)}` :
    "No scalar has been logged yet";
  document.title = `${title} – Stoker`;
  const heading =
    html("div.grow", {}, html("h1", {}, title), runs.length === 1 && html("p.soft", {}, position));
  return html("header.row", {}, heading, links,
              html("button", {onclick: flipTheme}, "Light / dark"));
}

sections.append(html("section", {}, summary()), ...drawSections([timeSection, curvesSection]));
if (runs.length > 1)
  sections.append(...drawSections([factsSection]), runChooser(), ofOneRun);
else
  sections.append(ofOneRun, ...drawSections([factsSection]));
document.body.append(header(), sections, tip);
showRun(runs[0]);
onscroll = () => (tip.hidden = true);
)js"
