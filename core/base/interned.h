#pragma once

#include <spdlog/fmt/ranges.h>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graphstep {

/// The process's one copy of an equal value, which is never freed. Any thread may call these.
const std::string* intern(std::string_view text);
const std::vector<std::int64_t>* intern(std::span<const std::int64_t> numbers);

/// A constant string or list that takes the room of a pointer. A million tensors have only a few dtypes and
/// shapes among them.
template <typename Value, typename View>
class Interned {
public:
    using value_type = Value::value_type;  // NOLINT(readability-identifier-naming)

    Interned() = default;
    template <std::convertible_to<View> Source>
        requires(!std::same_as<Source, Interned>)
    Interned(const Source& source) : value_(View(source).empty() ? nullptr : intern(View(source))) {}
    Interned(std::initializer_list<value_type> items) : Interned(View(items.begin(), items.size())) {}

    const Value& get() const {
        static const Value nothing;
        return value_ != nullptr ? *value_ : nothing;
    }
    operator const Value&() const { return get(); }
    operator std::string_view() const
        requires std::same_as<View, std::string_view>
    {
        return get();
    }

    bool empty() const { return value_ == nullptr; }
    std::size_t size() const { return get().size(); }
    const value_type* data() const { return get().data(); }
    const value_type* begin() const { return data(); }
    const value_type* end() const { return data() + size(); }
    value_type operator[](std::size_t index) const { return get()[index]; }

    bool operator==(const Interned&) const = default;
    template <std::convertible_to<View> Other>
        requires(!std::same_as<Other, Interned>)
    bool operator==(const Other& other) const {
        return get() == other;
    }

private:
    const Value* value_ = nullptr;
};

using InternedString = Interned<std::string, std::string_view>;
using InternedShape = Interned<std::vector<std::int64_t>, std::span<const std::int64_t>>;

inline std::string_view format_as(const InternedString& text) {
    return text.get();
}

}  // namespace graphstep

template <>
struct fmt::is_range<graphstep::InternedString, char> : std::false_type {};
