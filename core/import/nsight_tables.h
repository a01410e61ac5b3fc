#pragma once

#include <functional>
#include <initializer_list>
#include <set>
#include <unordered_map>

#include "core/log/database.h"

namespace graphstep {

/// The tables of what `nsys export --type sqlite` writes. Any table or column may be absent. Throws
/// `DatabaseError`.
class NsightTables {
public:
    explicit NsightTables(const std::filesystem::path& path);

    bool has_any() const;
    /// At least as many as the table has, found without reading it.
    std::int64_t most_rows(std::string_view table);
    /// A column that is absent is null.
    void read(std::string_view table, std::initializer_list<std::string_view> columns,
              const std::function<void(const Statement&)>& take);

    /// Comes before `text`.
    void read_texts();
    /// Of the id in a column. Empty if there is none.
    std::string_view text(const Statement& row, int column) const;

private:
    Database database_;
    std::set<std::string, std::less<>> tables_;
    std::unordered_map<std::int64_t, std::string> texts_;
};

/// For a database that is not graphstep's own. Throws `InputError` if it is too damaged to tell.
bool is_nsight_export(const std::filesystem::path& path);

}  // namespace graphstep
