//! A table that becomes one block for each row on a narrow screen.

use maud::{Markup, Render, html};

/// It is built column by column, so that each heading stands beside what fills it.
pub struct HtmlTable<'a, Row> {
    rows: &'a [Row],
    headings: Vec<Markup>,
    /// For each row, its cells so far.
    cells: Vec<Vec<Markup>>,
}

impl<'a, Row> HtmlTable<'a, Row> {
    /// The first column says what each row is about.
    pub fn of<Cell: Render>(rows: &'a [Row], name: &str, cell: impl Fn(&Row) -> Cell) -> Self {
        let first_cell = |row| vec![html! { th scope="row" { (cell(row)) } }];
        Self {
            rows,
            headings: vec![html! { th scope="col" { (name) } }],
            cells: rows.iter().map(first_cell).collect(),
        }
    }

    pub fn text<Cell: Render>(self, name: &str, cell: impl Fn(&Row) -> Cell) -> Self {
        self.column(name, None, cell)
    }

    /// Its cells are aligned to the right, and never wrap.
    pub fn number<Cell: Render>(self, name: &str, cell: impl Fn(&Row) -> Cell) -> Self {
        self.column(name, Some("number"), cell)
    }

    fn column<Cell: Render>(
        mut self,
        name: &str,
        class: Option<&str>,
        cell: impl Fn(&Row) -> Cell,
    ) -> Self {
        self.headings
            .push(html! { th class=[class] scope="col" { (name) } });
        for (row, cells) in self.rows.iter().zip(&mut self.cells) {
            cells.push(html! { td class=[class] data-name=(name) { (cell(row)) } });
        }
        self
    }
}

/// Renders nothing if there are no rows.
impl<Row> Render for HtmlTable<'_, Row> {
    fn render(&self) -> Markup {
        html! {
            @if !self.rows.is_empty() {
                table.wide {
                    thead { tr { @for heading in &self.headings { (heading) } } }
                    tbody { @for cells in &self.cells { tr { @for cell in cells { (cell) } } } }
                }
            }
        }
    }
}
