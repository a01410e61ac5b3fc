#include "core/import/dot_parser.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr int deepest_subgraph = 100;

class DotParser {
public:
    DotParser(std::string_view text, const std::string& name) : text_(text), name_(name) {}

    DotFile parse() && {
        try {
            next();
            accept_word("strict");
            if (!accept_word("digraph")) {
                fail("expected digraph");
            }
            if (is_id_) {
                next();
            }
            read_block({}, 0);
            if (!at_end_) {
                fail("more follows the end of the graph");
            }
        } catch (const EndsEarly&) {
            start_ = text_.size();
            file_.cut_at = place();
        }
        return std::move(file_);
    }

private:
    struct EndsEarly : std::exception {};
    using Attributes = std::map<std::string, std::string>;

    std::string place() const {
        const std::string_view before = text_.substr(0, start_);
        return fmt::format("line {}, column {}", std::ranges::count(before, '\n') + 1,
                           before.size() - before.rfind('\n'));
    }

    [[noreturn]] void fail(std::string_view problem) const {
        if (at_end_) {
            throw EndsEarly();
        }
        throw InputError("{}, {}: {}, found {}", name_, place(), problem, token_.substr(0, 40));
    }

    void skip_space_and_comments() {
        while (at_ < text_.size()) {
            const std::string_view rest = text_.substr(at_);
            if (rest.starts_with("//") || rest.starts_with('#')) {
                at_ += std::min(rest.find('\n'), rest.size());
            } else if (rest.starts_with("/*")) {
                at_ += std::min(rest.find("*/", 2), rest.size() - 2) + 2;
            } else if (std::isspace(static_cast<unsigned char>(rest.front())) != 0) {
                ++at_;
            } else {
                return;
            }
        }
    }

    /// Other escapes stay, since a record's label gives them their meaning.
    void read_quoted() {
        for (++at_; at_ < text_.size() && text_[at_] != '"'; ++at_) {
            if (text_[at_] == '\\' && at_ + 1 < text_.size()) {
                token_ += text_[at_ + 1] == '"' ? "" : "\\";
                ++at_;
            }
            token_ += text_[at_] == '\r' ? "" : text_.substr(at_, 1);
        }
        at_end_ = at_ >= text_.size();
        is_id_ = !at_end_;
        ++at_;
    }

    void next() {
        skip_space_and_comments();
        start_ = std::min(at_, text_.size());
        token_.clear();
        at_end_ = at_ >= text_.size();
        is_id_ = false;
        is_quoted_ = !at_end_ && text_[at_] == '"';
        if (is_quoted_) {
            return read_quoted();
        }
        const auto continues_word = [&] {
            const auto code = static_cast<unsigned char>(text_[at_]);
            return std::isalnum(code) != 0 || code == '_' || code == '.' || code > 127 ||
                   (code == '-' && at_ == start_ && !text_.substr(at_).starts_with("->"));
        };
        for (; at_ < text_.size() && continues_word(); ++at_) {
            is_id_ = true;
        }
        at_ += is_id_ || at_end_ ? 0 : text_.substr(at_).starts_with("->") ? 2 : 1;
        token_ = text_.substr(start_, at_ - start_);
        // A word that the file ends in may have lost its own end.
        at_end_ = at_end_ || (is_id_ && at_ == text_.size());
        is_id_ = is_id_ && !at_end_;
    }

    bool accept(std::string_view symbol) {
        const bool found = !is_id_ && !at_end_ && token_ == symbol;
        return found ? (next(), true) : false;
    }

    bool accept_word(std::string_view word) {
        const bool found = is_id_ && !is_quoted_ && lowercase(token_) == word;
        return found ? (next(), true) : false;
    }

    void expect(std::string_view symbol) {
        if (!accept(symbol)) {
            fail(fmt::format("expected {}", symbol));
        }
    }

    std::string read_id() {
        if (!is_id_) {
            fail("expected a name");
        }
        std::string id = token_;
        next();
        return id;
    }

    Attributes read_attributes() {
        Attributes attributes;
        while (accept("[")) {
            while (!accept("]")) {
                const std::string key = read_id();
                expect("=");
                attributes[key] = read_id();
                static_cast<void>(accept(",") || accept(";"));
            }
        }
        return attributes;
    }

    std::string read_node_id() {
        std::string id = read_id();
        while (accept(":")) {
            read_id();
        }
        return id;
    }

    int node_of(const std::string& id, const std::string& cluster) {
        const auto [entry, is_new] = ids_.try_emplace(id, static_cast<int>(file_.nodes.size()));
        if (is_new) {
            file_.nodes.push_back({.id = id, .cluster = cluster});
        }
        return entry->second;
    }

    void read_nodes_or_setting(const std::string& cluster) {
        std::vector<std::string> chain{read_node_id()};
        if (accept("=")) {
            const std::string value = read_id();
            if (chain.front() == "label") {
                file_.cluster_labels[cluster] = value;
            }
            return;
        }
        while (accept("->")) {
            chain.push_back(read_node_id());
        }
        Attributes attributes = read_attributes();
        if (chain.size() == 1 && attributes.empty() && at_end_) {
            return;
        }
        const int first = node_of(chain.front(), cluster);
        if (chain.size() == 1 && attributes.contains("label")) {
            file_.nodes[first] = {chain.front(), attributes["label"], attributes["shape"], cluster};
        }
        for (std::size_t index = 1; index < chain.size(); ++index) {
            file_.edges.emplace_back(node_of(chain[index - 1], cluster), node_of(chain[index], cluster));
        }
    }

    void read_block(const std::string& cluster, int depth) {
        if (depth > deepest_subgraph) {
            fail(fmt::format("subgraphs nest deeper than the limit of {}", deepest_subgraph));
        }
        expect("{");
        while (!accept("}")) {
            if (accept_word("subgraph") || (!is_id_ && token_ == "{")) {
                read_block(is_id_ ? read_id() : cluster, depth + 1);
            } else if (accept_word("graph") || accept_word("node") || accept_word("edge")) {
                read_attributes();
            } else if (!accept(";")) {
                read_nodes_or_setting(cluster);
            }
        }
    }

    std::string_view text_;
    const std::string& name_;
    std::size_t at_ = 0;
    /// Of the current token.
    std::size_t start_ = 0;

    std::string token_;
    bool is_id_ = false;
    bool is_quoted_ = false;
    bool at_end_ = false;
    DotFile file_;
    std::unordered_map<std::string, int> ids_;
};

}  // namespace

DotFile parse_dot(std::string_view text, const std::string& name) {
    std::string with_newlines(text);
    for (std::size_t at = 0; (at = with_newlines.find('\r', at)) != std::string::npos; ++at) {
        with_newlines[at] = with_newlines[at + 1] == '\n' ? '\r' : '\n';
    }
    return DotParser(with_newlines, name).parse();
}

}  // namespace graphstep
