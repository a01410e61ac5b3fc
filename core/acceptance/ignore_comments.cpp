#include "core/acceptance/ignore_comments.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/text.h"

namespace graphstep {
namespace {

bool take_prefix(std::string_view& text, std::string_view prefix) {
    text = trimmed(text);
    const bool has_it = text.starts_with(prefix);
    text.remove_prefix(has_it ? prefix.size() : 0);
    return has_it;
}

/// It may follow another tool's, as in `# noqa  # graphstep: ignore[host-sync]`.
std::optional<std::vector<std::string>> ignored_rules(std::string_view comment) {
    std::optional<std::vector<std::string>> rules;
    for (std::string_view part : split(comment, "#")) {
        if (!take_prefix(part, "graphstep") || !take_prefix(part, ":") || !take_prefix(part, "ignore")) {
            continue;
        }
        std::vector<std::string>& all = rules ? *rules : rules.emplace();
        if (take_prefix(part, "[") && part.find(']') != std::string_view::npos) {
            for (const std::string_view rule : split(part.substr(0, part.find(']')), ",")) {
                rule.empty() ? void() : void(all.emplace_back(rule));
            }
        }
    }
    return rules;
}

/// Follows strings and brackets from line to line.
class Lexer {
public:
    /// Returns the line's code and its comment.
    std::pair<std::string, std::string_view> take(std::string_view line) {
        std::string code;
        is_continued_ = false;
        while (!line.empty() && (!quote_.empty() || line.front() != '#')) {
            const bool is_space =
                quote_.empty() && std::isspace(static_cast<unsigned char>(line.front())) != 0;
            const std::size_t length = next_token(line);
            code += is_space ? "" : line.substr(0, length);
            line.remove_prefix(std::min(length, line.size()));
        }
        quote_ = quote_.size() == 1 && !is_continued_ ? "" : quote_;
        return {code, line};
    }
    bool is_in_statement() const { return depth_ > 0 || !quote_.empty() || is_continued_; }

private:
    std::size_t next_token(std::string_view rest) {
        const char letter = rest.front();
        if (letter == '\\') {
            is_continued_ = rest.size() == 1;
            return 2;
        }
        if (!quote_.empty()) {
            return rest.starts_with(quote_) ? std::exchange(quote_, {}).size() : 1;
        }
        if (letter == '"' || letter == '\'') {
            quote_.assign(rest.starts_with(std::string(3, letter)) ? 3 : 1, letter);
            return quote_.size();
        }
        depth_ += std::string_view("([{").find(letter) != std::string_view::npos ? 1 : 0;
        depth_ -= std::string_view(")]}").find(letter) != std::string_view::npos && depth_ > 0 ? 1 : 0;
        return 1;
    }

    std::string quote_;
    int depth_ = 0;
    bool is_continued_ = false;
};

}  // namespace

PythonSource::PythonSource(std::string_view text) {
    text.remove_prefix(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
    Lexer lexer;
    std::size_t placed = 0;
    for (int first_line = 0; !text.empty();) {
        const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
        const auto [line_code, comment] = lexer.take(text.substr(0, end));
        text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
        code.push_back(line_code);
        const int line = static_cast<int>(code.size());
        if (std::optional<std::vector<std::string>> rules = ignored_rules(comment)) {
            comments.push_back({.line = line, .rules = std::move(*rules)});
        }
        first_line = first_line == 0 && !line_code.empty() ? line : first_line;
        if (first_line != 0 && !lexer.is_in_statement()) {
            for (; placed < comments.size(); ++placed) {
                comments[placed].first_line = first_line;
                comments[placed].last_line = line;
            }
            first_line = 0;
        }
    }
}

std::string PythonSource::code_at(int line) const {
    return line > 0 && line <= std::ssize(code) ? code[line - 1] : "";
}

}  // namespace graphstep
