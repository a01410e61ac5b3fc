#include "core/export/table.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <map>

#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr std::size_t widest_terminal_cell = 64;

std::string terminal_cell(const std::string& text) {
    std::string line = one_line(text);
    if (line.size() > widest_terminal_cell) {
        // Kernels that are alike differ at both ends.
        constexpr std::size_t tail = 20;
        line = valid_utf8(line.substr(0, widest_terminal_cell - tail - 1) + "…" +
                          line.substr(line.size() - tail));
    }
    return line;
}

}  // namespace

Table Table::shortened(std::size_t most_rows) const {
    Table table{title, notes, columns, {rows.begin(), rows.begin() + std::min(rows.size(), most_rows)}, bars};
    if (rows.size() > most_rows) {
        table.notes.push_back(
            fmt::format("The first {} of {} are listed.", most_rows, count_text(rows.size(), "row")));
    }
    return table;
}

void number_repeated_names(std::span<Table::Row> rows) {
    std::map<std::string, int> uses;
    for (Table::Row& row : rows) {
        if (const int use = ++uses[row.cells.front().text]; use > 1) {
            row.cells.front().text += fmt::format(" ({})", use);
        }
    }
}

Table::Cell time_cell(double ns) {
    return {duration_text(ns), ns};
}

Table::Cell count_cell(std::int64_t count) {
    return {grouped_digits(count), static_cast<double>(count)};
}

Table::Cell share_cell(double part, double whole) {
    const double percent = whole > 0 ? 100 * part / whole : 0;
    return {fmt::format("{:.1f}%", percent), percent};
}

std::string table_text(const Table& table) {
    std::vector<std::vector<std::string>> lines(1);
    std::ranges::transform(table.columns, std::back_inserter(lines.front()), &Table::Column::title);
    for (const Table::Row& row : table.rows) {
        std::ranges::transform(row.cells, std::back_inserter(lines.emplace_back()), terminal_cell,
                               &Table::Cell::text);
    }
    std::vector<std::size_t> widths(table.columns.size());
    for (const std::vector<std::string>& line : lines) {
        for (std::size_t column = 0; column < line.size(); ++column) {
            const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
            widths[column] =
                std::max<std::size_t>(widths[column], std::ranges::count_if(line[column], starts_character));
        }
    }
    std::string text = one_line(table.title) + "\n";
    for (std::size_t index = 0; index < lines.size() && !table.rows.empty(); ++index) {
        for (std::size_t column = 0; column < widths.size(); ++column) {
            const std::string& cell = lines[index][column];
            text += table.columns[column].numeric ? fmt::format("  {:>{}}", cell, widths[column])
                                                  : fmt::format("  {:<{}}", cell, widths[column]);
        }
        text.erase(text.find_last_not_of(' ') + 1);
        text += '\n';
    }
    for (const std::string& note : table.notes) {
        text += "  " + one_line(note) + "\n";
    }
    return text;
}

std::string table_csv(const Table& table) {
    const bool has_full_names =
        std::ranges::any_of(table.rows, [](const Table::Row& row) { return !row.full_name.empty(); });
    std::string text;
    for (const Table::Column& column : table.columns) {
        text += (text.empty() ? "" : ",") + column.key;
    }
    text += has_full_names ? ",full_name\r\n" : "\r\n";
    for (const Table::Row& row : table.rows) {
        for (std::size_t column = 0; column < row.cells.size(); ++column) {
            text += column == 0 ? "" : ",";
            text += table.columns[column].numeric ? fmt::format("{:.16g}", row.cells[column].number)
                                                  : csv_text(row.cells[column].text);
        }
        text += has_full_names ? "," + csv_text(row.full_name) + "\r\n" : "\r\n";
    }
    return text;
}

std::string csv_text(std::string_view text) {
    const std::string line = one_line(text);
    std::string quoted = trimmed(line).find_first_of("=+-@") == 0 ? "\"'" : "\"";
    for (const char character : line) {
        quoted.append(character == '"' ? 2 : 1, character);
    }
    return quoted + '"';
}

}  // namespace graphstep
