#pragma once

#include <complex>
#include <concepts>
#include <cstring>
#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <typeindex>
#include <variant>

#include "core/base/chunked_vector.h"
#include "core/base/error.h"
#include "core/trace/json.h"

// Values as the bytes of a log's chunks. docs/capture-format.md describes the encoding.
//
// A struct is stored by the fields that its `fields` function lists, and one without such a function as JSON.
// An enum needs a `last_value` function. New fields, enumerators and alternatives go at the end.
namespace graphstep {

template <typename T, typename Struct>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Struct>;

template <typename T>
concept HasFields = requires(T& value) { fields(value); };

template <typename T, template <typename...> typename Template>
inline constexpr bool is_instance_of = false;
template <typename... Parameters, template <typename...> typename Template>
inline constexpr bool is_instance_of<Template<Parameters...>, Template> = true;

template <typename T>
concept StoredAsText = std::same_as<T, std::string> || std::same_as<T, InternedString>;
template <typename T>
concept StoredAsList =
    is_instance_of<T, std::vector> || std::same_as<T, IdList> || std::same_as<T, InternedShape>;

/// Adds `sign` times the previous interval's end to each start, so that starts are stored as small numbers.
void shift_starts(std::vector<Interval>& times, int sign);

class Encoder {
public:
    /// Stores the bytes of one chunk of a `ChunkedVector`, and returns the number to find them by.
    std::function<std::int64_t(std::string_view bytes)> store_rows;
    std::string bytes;

    template <typename T>
    void write(const T& value) {
        if constexpr (std::integral<T> || std::is_enum_v<T>) {
            write_integer(static_cast<std::int64_t>(value));
        } else if constexpr (std::same_as<T, double> || std::same_as<T, std::complex<double>>) {
            bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
        } else if constexpr (StoredAsText<T>) {
            write(value.size());
            bytes += std::string_view(value);
        } else if constexpr (StoredAsList<T>) {
            write(value.size());
            std::ranges::for_each(value, [&](const auto& item) { write(item); });
        } else if constexpr (is_instance_of<T, std::optional>) {
            // Only a field is optional, and it is left out unless it has a value.
            write(*value);  // NOLINT(bugprone-unchecked-optional-access)
        } else if constexpr (is_instance_of<T, std::variant>) {
            write(value.index());
            std::visit([&](const auto& alternative) { write(alternative); }, value);
        } else if constexpr (is_instance_of<T, ChunkedVector>) {
            write_chunks(value);
        } else if constexpr (HasFields<T>) {
            write_fields(value, std::make_index_sequence<std::tuple_size_v<decltype(fields(value))>>());
        } else if constexpr (!std::is_empty_v<T>) {
            write(json_text(value));
        }
    }

private:
    void write_integer(std::int64_t value) {
        // The sign becomes the lowest bit, so that -1 is as short as 1.
        auto bits = (static_cast<std::uint64_t>(value) << 1) ^ static_cast<std::uint64_t>(value >> 63);
        for (; bits >= 0x80; bits >>= 7) {
            bytes += static_cast<char>(bits | 0x80);
        }
        bytes += static_cast<char>(bits);
    }

    template <typename T, std::size_t... Index>
    void write_fields(const T& value, std::index_sequence<Index...> /*indexes*/) {
        static const T blank{};
        const std::int64_t present =
            ((std::int64_t{std::get<Index>(fields(value)) != std::get<Index>(fields(blank))} << Index) | ...);
        write(present);
        ((((present >> Index) & 1) != 0 ? write(std::get<Index>(fields(value))) : void()), ...);
    }

    template <typename Row>
    void write_chunks(const ChunkedVector<Row>& rows) {
        write(rows.size());
        for (const auto& chunk : rows.chunks()) {
            const auto [stored, is_new] = chunk_numbers_.try_emplace(chunk.get());
            if (is_new) {
                Encoder encoder;
                if constexpr (std::same_as<Row, Interval>) {
                    std::vector<Interval> times = *chunk;
                    shift_starts(times, -1);
                    encoder.write(times);
                } else {
                    encoder.write(*chunk);
                }
                stored->second = store_rows(encoder.bytes);
            }
            write(stored->second);
        }
    }

    std::map<const void*, std::int64_t> chunk_numbers_;
};

/// Throws `InputError` for bytes that no encoder wrote.
class Decoder {
public:
    /// `bytes` must outlive it.
    explicit Decoder(std::string_view bytes) : rest_(bytes) {}

    /// Gives the bytes that `Encoder::store_rows` was given. Without it, a `ChunkedVector` gets only its
    /// size.
    std::function<std::string(std::int64_t number)> load_rows;

    bool at_end() const { return rest_.empty(); }

    template <typename T>
    T read() {
        T value{};
        read(value);
        return value;
    }

    template <typename T>
    void read(T& value) {
        if constexpr (std::integral<T>) {
            const std::int64_t number = read_integer();
            value = static_cast<T>(number);
            require(static_cast<std::int64_t>(value) == number, "a number is out of range");
        } else if constexpr (std::is_enum_v<T>) {
            value = static_cast<T>(read_count(static_cast<std::size_t>(last_value(T{}))));
        } else if constexpr (std::same_as<T, double> || std::same_as<T, std::complex<double>>) {
            std::ranges::copy(take(sizeof value), reinterpret_cast<char*>(&value));
        } else if constexpr (StoredAsText<T>) {
            value = take(read_count(rest_.size()));
        } else if constexpr (std::same_as<T, InternedShape>) {
            value = read<std::vector<std::int64_t>>();
        } else if constexpr (StoredAsList<T>) {
            read_list(value);
        } else if constexpr (is_instance_of<T, std::optional>) {
            value = read<typename T::value_type>();
        } else if constexpr (is_instance_of<T, std::variant>) {
            read_variant(value, std::make_index_sequence<std::variant_size_v<T>>());
        } else if constexpr (is_instance_of<T, ChunkedVector>) {
            read_chunks(value);
        } else if constexpr (HasFields<T>) {
            read_fields(fields(value),
                        std::make_index_sequence<std::tuple_size_v<decltype(fields(value))>>());
        } else if constexpr (!std::is_empty_v<T>) {
            parse_json(take(read_count(rest_.size()))).get_to(value);
        }
    }

private:
    static void require(bool holds, const char* problem) {
        if (!holds) {
            throw InputError("{}", problem);
        }
    }
    std::string_view take(std::size_t count);
    std::int64_t read_integer();
    std::size_t read_count(std::size_t most);

    template <typename List>
    void read_list(List& items) {
        constexpr int deepest_list = 32;
        require(++depth_ <= deepest_list, "its lists are nested too deeply");
        const std::size_t count = read_count(rest_.size());
        if constexpr (is_instance_of<List, std::vector>) {
            items.reserve(std::min(count, ChunkedVector<int>::chunk_rows));
        }
        while (items.size() < count) {
            items.push_back(read<typename List::value_type>());
        }
        --depth_;
    }

    template <typename Variant, std::size_t... Index>
    void read_variant(Variant& value, std::index_sequence<Index...> /*indexes*/) {
        const std::size_t chosen = read_count(sizeof...(Index) - 1);
        ((chosen == Index ? read(value.template emplace<Index>()) : void()), ...);
    }

    template <std::size_t... Index>
    void read_fields(const auto& members, std::index_sequence<Index...> /*indexes*/) {
        const auto present = read<std::uint64_t>();
        require(present >> sizeof...(Index) == 0, "it has fields that this graphstep does not know");
        ((((present >> Index) & 1) != 0 ? read(std::get<Index>(members)) : void()), ...);
    }

    template <typename Row>
    void read_chunks(ChunkedVector<Row>& rows) {
        constexpr std::size_t chunk_rows = ChunkedVector<Row>::chunk_rows;
        const std::size_t size = read_count(rows_left_);
        rows_left_ -= size;
        std::vector<typename ChunkedVector<Row>::Chunk> chunks;
        for (std::size_t first = 0; first < size; first += chunk_rows) {
            if (const auto number = read<std::int64_t>(); load_rows) {
                chunks.push_back(load_chunk<Row>(number));
                require(chunks.back()->size() == std::min(size - first, chunk_rows), "a chunk lacks rows");
            }
        }
        rows = {size, std::move(chunks)};
    }

    template <typename Row>
    ChunkedVector<Row>::Chunk load_chunk(std::int64_t number) {
        std::shared_ptr<void>& known = chunks_[{number, typeid(Row)}];
        if (!known) {
            auto rows = Decoder(load_rows(number)).read<std::vector<Row>>();
            if constexpr (std::same_as<Row, Interval>) {
                shift_starts(rows, 1);
            }
            known = std::make_shared<std::vector<Row>>(std::move(rows));
        }
        return std::static_pointer_cast<std::vector<Row>>(known);
    }

    std::string_view rest_;
    int depth_ = 0;
    /// A small file could otherwise name one chunk so often that checking its rows would never end.
    std::size_t rows_left_ = std::size_t{1} << 30;
    std::map<std::pair<std::int64_t, std::type_index>, std::shared_ptr<void>> chunks_;
};

}  // namespace graphstep
