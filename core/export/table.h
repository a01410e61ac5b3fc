#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace graphstep {

/// What a terminal, a CSV file, a report, a figure and the window all show in their own way.
struct Table {
    struct Column {
        std::string title;
        /// Its heading in CSV, which gives the unit of its numbers.
        std::string key;
        bool numeric = false;
    };
    struct Cell {
        std::string text;
        /// To sort by, and what CSV has in place of the text.
        double number = 0;
    };
    struct Row {
        std::vector<Cell> cells;
        /// What the row's name is short for, if anything.
        std::string full_name;
    };

    /// With the first rows alone, and a note that says so.
    Table shortened(std::size_t most_rows) const;

    std::string title;
    std::vector<std::string> notes;
    std::vector<Column> columns;
    std::vector<Row> rows;
    /// Two columns that are worth drawing as a pair of bars.
    std::optional<std::array<int, 2>> bars;
};

/// Kernels that differ only in what their short names leave out get a number each.
void number_repeated_names(std::span<Table::Row> rows);

Table::Cell time_cell(double ns);
Table::Cell count_cell(std::int64_t count);
Table::Cell share_cell(double part, double whole);

std::string table_text(const Table& table);
std::string table_csv(const Table& table);
/// Quoted, and with an apostrophe before what a spreadsheet would take for a formula.
std::string csv_text(std::string_view text);

}  // namespace graphstep
