#pragma once

#include <random>

#include "tests/fuzz/targets/fuzz_target.h"

namespace graphstep {

/// Changes text by its numbers, words, brackets and lines, so that most results still get past the syntax.
class Mutator {
public:
    Mutator(const FuzzTarget& target, std::uint32_t seed);

    /// Makes one change.
    void mutate(std::string& text);
    /// One of the target's seeds after a few changes.
    std::string next_input();

private:
    struct Stretch {
        std::size_t start = 0;
        std::size_t length = 0;
    };

    /// The standard distributions differ between libraries, and a seed must give the same inputs anywhere.
    std::size_t below(std::size_t count) { return count == 0 ? 0 : random_() % count; }
    Stretch any_run_of(std::string_view text, std::string_view characters);
    Stretch any_line(std::string_view text);
    /// From an opening bracket to its partner.
    Stretch any_group(std::string_view text);
    std::string any_number(std::string_view old_number);

    std::vector<std::string> seeds_;
    std::vector<std::string> words_;
    std::mt19937 random_;
};

}  // namespace graphstep
