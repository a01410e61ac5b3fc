#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

namespace graphstep {

/// The plain data of a Python pickle: numbers, strings, lists, tuples and dicts. It runs nothing, and refuses
/// a pickle that names a class or a function.
class Pickle {
public:
    static constexpr std::int64_t most_bytes = 2'000'000'000;
    static constexpr std::size_t most_values = 100'000'000;
    static constexpr int most_levels = 100;

    /// Values that the pickle shares have one id.
    using Id = std::uint32_t;
    enum class Kind : std::uint8_t { none, integer, real, text, list, dict };

    /// `name` is for its errors. Throws `InputError`.
    Pickle(std::string bytes, const std::string& name);

    Id root() const { return root_; }
    std::size_t value_count() const { return values_.size(); }
    Kind kind(Id id) const { return values_[id].kind; }
    /// A value of another kind gives 0, or nothing. An integer beyond 64 bits is `none`.
    std::int64_t integer(Id id) const { return kind(id) == Kind::integer ? values_[id].content : 0; }
    std::string_view text(Id id) const;
    /// Of a list or a tuple.
    std::span<const Id> items(Id id) const;
    /// `none` if it is not among the first few dozen keys, which is all that a record has.
    Id field(Id dict, std::string_view key) const;

private:
    struct Value {
        Kind kind = Kind::none;
        std::uint8_t levels = 0;
        std::uint32_t length = 0;
        /// The number, the place of a text in the file, or an index into `containers_`.
        std::int64_t content = 0;
    };
    class Parser;

    std::string bytes_;
    /// The first is `none`.
    std::deque<Value> values_{1};
    /// A dict has its keys and values in turn.
    std::deque<std::vector<Id>> containers_;
    Id root_ = 0;
};

}  // namespace graphstep
