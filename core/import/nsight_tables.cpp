#include "core/import/nsight_tables.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"

namespace graphstep {

NsightTables::NsightTables(const std::filesystem::path& path) : database_(path, Database::Access::read) {
    for (Statement names(database_, "SELECT name FROM sqlite_master WHERE type = 'table'"); names.step();) {
        tables_.emplace(names.bytes(0));
    }
}

bool NsightTables::has_any() const {
    return std::ranges::any_of(tables_, [](std::string_view name) {
        return name.starts_with("CUPTI_ACTIVITY_KIND_") || name == "NVTX_EVENTS" || name == "StringIds";
    });
}

std::int64_t NsightTables::most_rows(std::string_view table) {
    return tables_.contains(table) ? database_.integer(fmt::format("SELECT max(rowid) FROM {}", table)) : 0;
}

void NsightTables::read(std::string_view table, std::initializer_list<std::string_view> columns,
                        const std::function<void(const Statement&)>& take) {
    if (!tables_.contains(table)) {
        return;
    }
    // This leaves out computed columns, which could take any time.
    std::set<std::string> present;
    for (Statement names(database_, fmt::format("PRAGMA table_info({})", table)); names.step();) {
        present.insert(lowercase(std::string(names.bytes(1))));
    }
    std::string chosen;
    for (const std::string_view column : columns) {
        chosen += (chosen.empty() ? "" : ", ") +
                  (present.contains(lowercase(std::string(column))) ? fmt::format("\"{}\"", column) : "NULL");
    }
    for (Statement rows(database_, fmt::format("SELECT {} FROM {}", chosen, table)); rows.step();) {
        take(rows);
    }
}

void NsightTables::read_texts() {
    read("StringIds", {"id", "value"},
         [this](const Statement& row) { texts_.emplace(row.integer(0), row.bytes(1)); });
}

std::string_view NsightTables::text(const Statement& row, int column) const {
    const auto found = row.is_null(column) ? texts_.end() : texts_.find(row.integer(column));
    return found == texts_.end() ? std::string_view() : found->second;
}

bool is_nsight_export(const std::filesystem::path& path) {
    try {
        return NsightTables(path).has_any();
    } catch (const DatabaseError& error) {
        throw InputError("{} is damaged or cut short: {}", path.string(), error.what());
    }
}

}  // namespace graphstep
