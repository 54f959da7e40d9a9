// A table to sort, search and page through. A column has a name, a row's value to sort by, and perhaps its text.

const ROWS_A_PAGE = 15;
const byName = new Intl.Collator("en", { numeric: true }).compare;

function makeTable(holder) {
  const search = holder.querySelector("input");
  const [head, body, status] = [element("tr"), element("tbody"), element("span", { className: "note", role: "status" })];
  const [back, forward] = ["Previous", "Next"].map((name) => element("button", {}, name));
  const table = element("table", {}, element("thead", {}, head), body);
  holder.append(element("div", { className: "scroller" }, table), element("div", { className: "controls" }, back, forward, status));
  let [columns, rows, remark, sorted, direction, first] = [[], [], "", null, 1, 0];

  const text = (column, row) => (column.value(row) === null ? "" : (column.text?.(row) ?? column.value(row).toLocaleString("en")));
  const side = (column) => ({ className: column.isText ? "text" : "" });

  function compare(a, b) {
    const [ours, theirs] = [sorted.value(a), sorted.value(b)];
    if (ours === null || theirs === null) return (ours === null) - (theirs === null);
    return direction * (sorted.isText ? byName(ours, theirs) : (ours > theirs) - (ours < theirs));
  }

  function draw(start) {
    first = start;
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const searched = columns.filter((column) => column.isText);
    const found = rows.filter((row) => words.every((word) => searched.some((column) => text(column, row).toLowerCase().includes(word))));
    if (columns.includes(sorted)) found.sort(compare);
    const page = found.slice(first, first + ROWS_A_PAGE);
    body.replaceChildren(...page.map((row) => element("tr", {}, ...columns.map((column) => element("td", side(column), text(column, row))))));
    columns.forEach((column, at) => (head.children[at].ariaSort = column !== sorted ? null : direction > 0 ? "ascending" : "descending"));
    status.textContent = `${found.length ? `${first + 1}–${first + page.length} of ${found.length.toLocaleString("en")}` : "No rows"}. ${remark}`;
    back.disabled = !first;
    forward.disabled = first + ROWS_A_PAGE >= found.length;
  }

  function sortBy(column) {
    [sorted, direction] = [column, column === sorted ? -direction : 1];
    draw(0);
  }

  search.oninput = () => draw(0);
  back.onclick = () => draw(first - ROWS_A_PAGE);
  forward.onclick = () => draw(first + ROWS_A_PAGE);
  return (...contents) => {
    [columns, rows, remark] = contents;
    head.replaceChildren(...columns.map((column) => element("th", side(column), element("button", { onclick: () => sortBy(column) }, column.name))));
    draw(0);
  };
}
