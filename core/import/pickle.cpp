#include "core/import/pickle.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"

namespace graphstep {

/// Python's `pickletools` describes the opcodes. These are the ones that protocols 2 to 5 use for plain data.
class Pickle::Parser {
public:
    Parser(Pickle& pickle, const std::string& name) : pickle_(pickle), name_(name) {}

    Id parse() {
        for (auto opcode = number(1); opcode != '.'; opcode = number(1)) {
            if (!read_scalar(opcode) && !read_container(opcode) && !read_bookkeeping(opcode)) {
                refuse_opcode(opcode);
            }
            require_within_limit(std::max({stack_.size(), memo_.size(), stored_items_ / 4}));
        }
        return pop();
    }

private:
    [[noreturn]] void refuse_damage() const {
        throw InputError("{} is a damaged pickle, at byte {}", name_, at_ - 1);
    }

    [[noreturn]] void refuse_opcode(std::uint64_t opcode) {
        constexpr std::size_t longest_name = 100;
        std::string named;
        if (opcode == 0x93 && stack_.size() >= 2) {
            named = fmt::format("{}.{}", pickle_.text(stack_[stack_.size() - 2]).substr(0, longest_name),
                                pickle_.text(stack_.back()).substr(0, longest_name));
        } else if (opcode == 'c') {
            const std::vector<std::string_view> lines =
                split(std::string_view(pickle_.bytes_).substr(at_, 2 * longest_name), "\n");
            named = fmt::format("{}.{}", lines.front(), lines.size() > 1 ? lines[1] : "");
        }
        throw InputError(
            "{} is a pickle of more than plain data: at byte {} it {}. A memory snapshot has only numbers, "
            "strings, lists and dicts, and nothing else is read",
            name_, at_ - 1,
            named.empty() ? fmt::format("has the opcode {:#04x}", opcode) : "names " + one_line(named));
    }

    void require_within_limit(std::size_t count) const {
        if (count > most_values) {
            throw InputError("{} has more than the limit of {}", name_, count_text(most_values, "value"));
        }
    }

    void require_shallow(std::size_t depth) const {
        if (depth > most_levels) {
            throw InputError("{} is nested deeper than the limit of {} levels", name_, most_levels);
        }
    }

    /// Returns where they begin.
    std::size_t skip(std::uint64_t bytes) {
        if (bytes > pickle_.bytes_.size() - at_) {
            throw InputError("{} is cut short, at byte {}", name_, pickle_.bytes_.size());
        }
        return std::exchange(at_, at_ + bytes);
    }

    /// Little-endian, of up to 8 bytes.
    std::uint64_t number(std::size_t bytes) {
        std::uint64_t value = 0;
        for (std::size_t first = skip(bytes); bytes-- > 0;) {
            value = value << 8 | static_cast<unsigned char>(pickle_.bytes_[first + bytes]);
        }
        return value;
    }

    void push(Value value) {
        require_within_limit(pickle_.values_.size());
        stack_.push_back(static_cast<Id>(pickle_.values_.size()));
        pickle_.values_.push_back(value);
    }

    void push_integer(std::int64_t value) { push({Kind::integer, 0, 0, value}); }

    void push_signed(std::uint64_t bytes) {
        if (bytes > sizeof(std::int64_t)) {
            skip(bytes);
            return stack_.push_back(0);
        }
        const std::uint64_t unused_bits = 64 - 8 * bytes;
        push_integer(bytes == 0 ? 0 : static_cast<std::int64_t>(number(bytes) << unused_bits) >> unused_bits);
    }

    void push_text(std::uint64_t bytes) {
        push({Kind::text, 0, static_cast<std::uint32_t>(bytes), static_cast<std::int64_t>(skip(bytes))});
    }

    void push_container(Kind kind) {
        push({kind, 1, 0, std::ssize(pickle_.containers_)});
        pickle_.containers_.emplace_back();
    }

    /// Where the last `count` values begin, none of which may lie under a mark.
    std::size_t last(std::size_t count) const {
        if (count > stack_.size() - (marks_.empty() ? 0 : marks_.back())) {
            refuse_damage();
        }
        return stack_.size() - count;
    }

    Id pop() {
        const Id top = stack_[last(1)];
        stack_.pop_back();
        return top;
    }

    std::size_t pop_mark() {
        if (marks_.empty()) {
            refuse_damage();
        }
        const std::size_t mark = marks_.back();
        marks_.pop_back();
        return mark;
    }

    /// Moves the values from `first` on into the container under them.
    void fill(Kind kind, std::size_t first) {
        Value& container = pickle_.values_[stack_[last(stack_.size() - first + 1)]];
        if (container.kind != kind || (kind == Kind::dict && (stack_.size() - first) % 2 != 0)) {
            refuse_damage();
        }
        const std::span<const Id> more = std::span(stack_).subspan(first);
        for (const Id item : more) {
            container.levels = std::max<int>(container.levels, pickle_.values_[item].levels + 1);
            require_shallow(container.levels);
        }
        std::vector<Id>& items = pickle_.containers_[container.content];
        items.insert(items.end(), more.begin(), more.end());
        stored_items_ += more.size();
        stack_.resize(first);
    }

    void make_tuple(std::size_t first) {
        push_container(Kind::list);
        std::rotate(stack_.begin() + static_cast<std::ptrdiff_t>(first), stack_.end() - 1, stack_.end());
        fill(Kind::list, first + 1);
    }

    /// Python numbers its memo's entries in order.
    void remember(std::uint64_t key) {
        if (key > memo_.size() + 1) {
            refuse_damage();
        }
        memo_.resize(std::max<std::size_t>(memo_.size(), key + 1));
        memo_[key] = stack_[last(1)];
    }

    void recall(std::uint64_t key) { key < memo_.size() ? stack_.push_back(memo_[key]) : refuse_damage(); }

    bool read_scalar(std::uint64_t opcode) {
        switch (opcode) {
            case 'N':
                stack_.push_back(0);
                break;
            case 0x88:  // True
            case 0x89:  // False
                push_integer(opcode == 0x88 ? 1 : 0);
                break;
            case 'K':
            case 'M':
                push_integer(static_cast<std::int64_t>(number(opcode == 'K' ? 1 : 2)));
                break;
            case 'J':
                push_signed(4);
                break;
            case 0x8a:  // LONG1
            case 0x8b:  // LONG4
                push_signed(number(opcode == 0x8a ? 1 : 4));
                break;
            case 'G':
                skip(sizeof(double));
                push({Kind::real});
                break;
            case 0x8c:  // SHORT_BINUNICODE
            case 'C':
                push_text(number(1));
                break;
            case 'X':
            case 'B':
                push_text(number(4));
                break;
            default:
                return false;
        }
        return true;
    }

    bool read_container(std::uint64_t opcode) {
        switch (opcode) {
            case ']':
            case ')':
                push_container(Kind::list);
                break;
            case '}':
                push_container(Kind::dict);
                break;
            case 'a':
                fill(Kind::list, last(1));
                break;
            case 'e':
                fill(Kind::list, pop_mark());
                break;
            case 's':
                fill(Kind::dict, last(2));
                break;
            case 'u':
                fill(Kind::dict, pop_mark());
                break;
            case 't':
                make_tuple(pop_mark());
                break;
            case 0x85:  // TUPLE1 to TUPLE3
            case 0x86:
            case 0x87:
                make_tuple(last(opcode - 0x84));
                break;
            default:
                return false;
        }
        return true;
    }

    bool read_bookkeeping(std::uint64_t opcode) {
        switch (opcode) {
            case 0x80:  // PROTO
            case 0x95:  // FRAME
                skip(opcode == 0x80 ? 1 : 8);
                break;
            case '(':
                marks_.push_back(stack_.size());
                require_shallow(marks_.size());
                break;
            case 0x94:  // MEMOIZE
                remember(memo_.size());
                break;
            case 'q':
            case 'r':
                remember(number(opcode == 'q' ? 1 : 4));
                break;
            case 'h':
            case 'j':
                recall(number(opcode == 'h' ? 1 : 4));
                break;
            default:
                return false;
        }
        return true;
    }

    Pickle& pickle_;
    const std::string& name_;
    std::size_t at_ = 0;
    std::vector<Id> stack_;
    std::vector<std::size_t> marks_;
    std::vector<Id> memo_;
    std::size_t stored_items_ = 0;
};

Pickle::Pickle(std::string bytes, const std::string& name) : bytes_(std::move(bytes)) {
    root_ = Parser(*this, name).parse();
}

std::string_view Pickle::text(Id id) const {
    return kind(id) == Kind::text ? std::string_view(bytes_).substr(values_[id].content, values_[id].length)
                                  : "";
}

std::span<const Pickle::Id> Pickle::items(Id id) const {
    return kind(id) == Kind::list ? std::span(containers_[values_[id].content]) : std::span<const Id>();
}

Pickle::Id Pickle::field(Id dict, std::string_view key) const {
    constexpr std::size_t most_fields = 64;
    if (kind(dict) == Kind::dict) {
        const std::vector<Id>& entries = containers_[values_[dict].content];
        for (std::size_t index = 0; index < std::min(entries.size(), 2 * most_fields); index += 2) {
            if (text(entries[index]) == key) {
                return entries[index + 1];
            }
        }
    }
    return 0;
}

}  // namespace graphstep
