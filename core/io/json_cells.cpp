#include "core/io/json_cells.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <charconv>

namespace graphstep {
namespace {

constexpr std::string_view integers_opening = R"({"integers":)";
constexpr std::string_view on_host_field = R"("on_host":true,)";
constexpr std::string_view requires_grad_field = R"("requires_grad":true,)";
constexpr std::string_view tensor_key = R"("tensor":)";

void append_element(std::string& text, std::int64_t number) {
    const fmt::format_int digits(number);
    text.append(digits.data(), digits.size());
}

void append_element(std::string& text, const Argument& argument);

template <typename T>
void append_list(std::string& text, const std::vector<T>& elements) {
    text += '[';
    for (const T& element : elements) {
        if (&element != elements.data()) {
            text += ',';
        }
        append_element(text, element);
    }
    text += ']';
}

void append_element(std::string& text, const Argument& argument) {
    if (const auto* tensor = argument.as<TensorRef>(); tensor != nullptr && !tensor->host_value) {
        text += '{';
        text += tensor->on_host ? on_host_field : "";
        text += tensor->requires_grad ? requires_grad_field : "";
        text += tensor_key;
        append_element(text, tensor->id);
        text += '}';
    } else if (const auto* number = argument.as<std::int64_t>()) {
        append_element(text, *number);
    } else if (const auto* integers = argument.as<Argument::Integers>()) {
        text += integers_opening;
        append_list(text, *integers);
        text += '}';
    } else {
        text += argument.is_none() ? "null" : json_text(argument);
    }
}

template <typename T>
std::string list_text(const std::vector<T>& elements) {
    std::string text;
    append_list(text, elements);
    return text;
}

/// Reads what `append_list` writes, and gives up on anything else.
class CellScanner {
public:
    explicit CellScanner(std::string_view text) : rest_(text) {}

    template <typename T>
    bool take_whole(std::vector<T>& elements) {
        return take_list(elements) && rest_.empty();
    }

private:
    bool take(std::string_view word) {
        const bool found = rest_.starts_with(word);
        rest_.remove_prefix(found ? word.size() : 0);
        return found;
    }

    template <typename T>
    bool take_list(std::vector<T>& elements) {
        elements.clear();
        if (take("[]")) {
            return true;
        }
        if (!take("[")) {
            return false;
        }
        if constexpr (std::integral<T>) {
            elements.reserve(std::ranges::count(rest_.substr(0, rest_.find(']')), ',') + 1);
        }
        while (take_element(elements.emplace_back())) {
            if (!take(",")) {
                return take("]");
            }
        }
        return false;
    }

    bool take_element(std::integral auto& number) {
        const char* const first = std::to_address(rest_.begin());
        const auto [end, error] = std::from_chars(first, first + rest_.size(), number);
        rest_.remove_prefix(end - first);
        return error == std::errc();
    }

    bool take_element(Argument& argument) {
        const std::string_view text = rest_.substr(0, element_length());
        rest_.remove_prefix(text.size());
        if (text.empty()) {
            return false;
        }
        if (CellScanner part(text); !part.take_usual(argument) || !part.rest_.empty()) {
            parse_json(text).get_to(argument);
        }
        return true;
    }

    bool take_usual(Argument& argument) {
        if (take(integers_opening)) {
            return take_list(argument.value.emplace<Argument::Integers>()) && take("}");
        }
        if (take("{")) {
            TensorRef& tensor = argument.value.emplace<TensorRef>();
            tensor.on_host = take(on_host_field);
            tensor.requires_grad = take(requires_grad_field);
            return take(tensor_key) && take_element(tensor.id) && take("}");
        }
        return take("null") || take_element(argument.value.emplace<std::int64_t>());
    }

    /// Up to the comma or bracket that ends it.
    std::size_t element_length() const {
        int depth = 0;
        bool in_string = false;
        for (std::size_t at = 0; at < rest_.size(); ++at) {
            const char letter = rest_[at];
            if (letter == '"') {
                in_string = !in_string;
            } else if (in_string) {
                at += letter == '\\' ? 1 : 0;
            } else if (letter == '[' || letter == '{') {
                ++depth;
            } else if (letter == ',' ? depth == 0 : (letter == ']' || letter == '}') && depth-- == 0) {
                return at;
            }
        }
        return 0;
    }

    std::string_view rest_;
};

template <typename T>
void read_list(std::string_view text, std::vector<T>& elements) {
    if (!CellScanner(text).take_whole(elements)) {
        parse_json(text).get_to(elements);
    }
    elements.shrink_to_fit();
}

}  // namespace

std::string cell_text(const std::vector<std::int32_t>& numbers) {
    return list_text(numbers);
}

std::string cell_text(const std::vector<std::int64_t>& numbers) {
    return list_text(numbers);
}

std::string cell_text(const Argument::List& arguments) {
    return list_text(arguments);
}

void read_cell(std::string_view text, std::vector<std::int32_t>& numbers) {
    read_list(text, numbers);
}

void read_cell(std::string_view text, std::vector<std::int64_t>& numbers) {
    read_list(text, numbers);
}

void read_cell(std::string_view text, Argument::List& arguments) {
    read_list(text, arguments);
}

}  // namespace graphstep
