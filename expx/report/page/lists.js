// Sections that show their first items and add more on request.
class List {
  // `items` gives those that pass the filters, out of `total`.
  constructor(section, { pageSize, total, items, render, holder = element("div", {}), wrapper = holder }) {
    Object.assign(this, { pageSize, total, items, render, holder, limit: pageSize });
    holder.classList.add("items");
    this.more = element("button", { className: "more", onclick: () => this.extend(4 * this.limit) }, "Show more");
    this.everything = element("button", { className: "all", onclick: () => this.extend(Infinity) }, "Show all");
    this.tally = element("span", { className: "tally", tabIndex: -1 });
    this.actions = element("div", { className: "actions" }, this.more, this.everything, this.tally);
    find(section).append(wrapper, this.actions);
  }

  extend(limit) {
    this.limit = limit;
    this.fill();
    if (this.more.hidden) this.tally.focus({ preventScroll: true }); // The button that had the focus is gone.
  }

  fill(limit = this.limit) {
    const [all, rows] = [this.items(), new DocumentFragment()];
    for (const item of all.slice(0, limit)) rows.append(this.render(item));
    const [shown, passing, total] = [rows.childElementCount, all.length, this.total].map((count) => count.toLocaleString("en"));
    this.holder.replaceChildren(rows);
    this.more.hidden = this.everything.hidden = shown === passing;
    const filtered = passing === total ? "" : ` that match, out of ${total}`;
    this.tally.textContent = !all.length ? "None." : shown === total ? "" : `${shown} of ${passing}${filtered}`;
  }
}

// A list as a table that sorts and saves. A column has a `title`, a `value` to sort by, a `cell` to show, perhaps a
// class for its `look` and a `prefix` for its cells on a phone, and its `saved` fields in the CSV file.
// One that is empty in `all` the items is not shown.
class Table extends List {
  constructor(section, { all, columns: savedColumns, items, onChoice, sortedBy, direction = -1, ...rest }) {
    const columns = savedColumns.filter((column) => column.title === sortedBy || all.some((item) => column.value(item) !== null));
    const cell = (column, item) => {
      const made = element("td", { className: column.look ?? "" }, column.cell(item));
      made.dataset.title = column.prefix ?? column.title.toLowerCase();
      if (!made.textContent) made.replaceChildren();
      return made;
    };
    const render = (item) => {
      const onclick = (event) => event.target.closest("button") || getSelection().toString() || onChoice(item);
      return element("tr", onChoice ? { className: "choosable", onclick } : {}, ...columns.map((column) => cell(column, item)));
    };
    const headings = columns.map((column) => element("th", { onclick: () => this.sortBy(column) }, element("button", {}, column.title)));
    const holder = element("tbody", {});
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), holder);
    const wrapper = element("div", { className: "rows" }, table);
    super(section, { ...rest, total: all.length, render, holder, wrapper, items: () => this.sorted(items()) });
    Object.assign(this, { columns, headings });
    if (sortedBy) this.order(columns.findLast((column) => column.title === sortedBy), direction);
    const save = () => saveTable(section.slice(1), Object.assign({}, ...savedColumns.map((column) => column.saved)), this.items());
    if (this.total) this.tally.before(element("button", { className: "save", onclick: save }, "Save CSV"));
    else table.hidden = true;
  }

  order(column, direction) {
    Object.assign(this, { column, direction });
    for (const heading of this.headings) heading.removeAttribute("aria-sort");
    this.headings[this.columns.indexOf(column)].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  }

  sortBy(column) {
    this.order(column, column === this.column ? -this.direction : 1);
    this.fill();
  }

  // Empty cells come last, whichever the direction.
  sorted(items) {
    if (!this.column) return items;
    const [{ value }, { compare }] = [this.column, new Intl.Collator("en", { numeric: true })];
    return [...items].sort((one, other) => {
      const [a, b] = [value(one), value(other)];
      if (a === null || b === null) return (a === null) - (b === null);
      return this.direction * (typeof a === "string" ? compare(a, b) : a - b);
    });
  }
}
