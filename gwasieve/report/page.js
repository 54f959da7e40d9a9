// Joins the data of page.py to the charts and tables.

const byId = (id) => document.getElementById(id);
const records = (rows, fields) => rows.map((row) => Object.fromEntries(fields.split(" ").map((field, at) => [field, row[at]])));
const cells = records(data.cells, "rank index marker diagnosis lead allele chromosome position markers factor evidence ratio lower upper corrected least most");
const diagnoses = records(data.diagnoses, "index name cases controls cells discoveries loci inflation skipped");

const ratioText = (value) => (+value === Infinity ? "∞" : String(+value.toPrecision(3)));
const field = (name, key, more = {}) => ({ name, value: (row) => row[key], ...more });
const TEXT = { isText: true };

// From the logarithm, since a strong p-value is below the smallest float.
function pText({ evidence }) {
  if (evidence < 3) return (10 ** -evidence).toPrecision(2);
  const [digits, carry] = (10 ** (Math.ceil(evidence) - evidence)).toExponential(1).split("e");
  return `${digits}e-${Math.ceil(evidence) - carry}`;
}

const CELL_COLUMNS = [
  field("Rank", "rank"),
  field("Marker", "marker", TEXT),
  field("Diagnosis", "diagnosis", TEXT),
  { name: "Position", value: (row) => (row.position ? `${row.chromosome}:${row.position}` : null), ...TEXT },
  { name: "Effect allele", value: (row) => row.allele || null, ...TEXT },
  field("log₁₀ BF", "factor", { text: (row) => row.factor.toFixed(2) }),
  { name: "p", value: (row) => -row.evidence, text: pText },
  { name: "Odds ratio", value: (row) => +row.ratio, text: (row) => ratioText(row.ratio) },
  field("FCR interval", "lower", { text: (row) => `${ratioText(row.lower)} to ${ratioText(row.upper)}` }),
  field("Corrected (95%)", "corrected", { text: (row) => `${ratioText(row.corrected)} (${ratioText(row.least)} to ${ratioText(row.most)})` }),
];
const COLUMNS = {
  loci: [...CELL_COLUMNS, field("Markers", "markers")],
  cells: [...CELL_COLUMNS, { name: "Lead marker", value: (row) => (row.lower === null ? null : row.lead), ...TEXT }],
};
const DIAGNOSIS_COLUMNS = [
  field("Diagnosis", "name", TEXT),
  ...["Cases", "Controls", "Cells", "Discoveries", "Loci"].map((name) => field(name, name.toLowerCase())),
  field("Inflation", "inflation", { text: (row) => row.inflation.toFixed(2) }),
  field("Skipped because", "skipped", TEXT),
];

const filled = (columns, rows) => columns.filter((column) => rows.some((row) => column.value(row) !== null));
const chosen = () => diagnoses[byId("diagnosis").selectedIndex - 1];
const remark = (held, unit, file) =>
  held < data.totals[unit] ? `This page holds ${held.toLocaleString("en")} of the ${data.totals[unit].toLocaleString("en")} ${unit} in ${file}.` : "";
const fillCells = makeTable(byId("cells"));

function showCells() {
  const [unit, diagnosis] = [byId("unit").value, chosen()];
  const held = cells.filter((row) => unit === "cells" || row.markers);
  const rows = held.filter((row) => !diagnosis || row.index === diagnosis.index);
  fillCells(filled(COLUMNS[unit], held), rows, remark(held.length, unit, unit === "loci" ? "loci.parquet" : "results.parquet"));
}

function showCharts() {
  const diagnosis = chosen();
  const inflation = diagnosis ? diagnosis.inflation : data.inflation;
  const label = diagnosis || diagnoses.length === 1 ? "inflation" : "median inflation";
  byId("inflation").textContent = inflation === null ? "too few cells to measure inflation" : `${label} ${inflation.toFixed(2)}`;
  for (const name of ["manhattan", "qq"]) drawChart(byId(name), data.charts[diagnosis ? `${name}Apart` : name], diagnosis?.index);
  for (const name of ["forest", "grid"]) if (data.charts[name]) drawChart(byId(name), data.charts[name]);
}

if (!data.totals.loci) {
  Object.assign(byId("unit"), { value: "cells", hidden: true });
  for (const section of document.querySelectorAll(".effects")) section.hidden = true;
}
byId("chooser").hidden = diagnoses.length === 1;
byId("diagnosis").append(...diagnoses.map(({ name, loci }) => new Option(loci ? `${name} (${loci} ${loci > 1 ? "loci" : "locus"})` : name)));
byId("diagnosis").onchange = () => (showCharts(), showCells());
byId("unit").onchange = showCells;
makeTable(byId("diagnoses"))(filled(DIAGNOSIS_COLUMNS, diagnoses), diagnoses, remark(diagnoses.length, "diagnoses", "diagnoses.parquet"));
showCells();
showCharts();
let drawnWidth = innerWidth; // a phone also resizes as it scrolls
addEventListener("resize", () => drawnWidth !== (drawnWidth = innerWidth) && showCharts());
