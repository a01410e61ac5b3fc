#include "views/commands/fuzzy_match.h"

#include <QStringList>

#include <algorithm>
#include <vector>

namespace graphstep {
namespace {

std::optional<int> word_score(const QString& word, const QString& text) {
    constexpr int no_match = -1'000'000;
    constexpr int for_a_start = 3;
    constexpr int for_a_run = 4;
    // By place in the text, the best score of the letters so far with the last of them there.
    std::vector<int> ending_at(text.size(), no_match);
    for (qsizetype letter = 0; letter < word.size(); ++letter) {
        int best_before = letter == 0 ? 0 : no_match;
        int just_before = no_match;
        for (qsizetype at = 0; at < text.size(); ++at) {
            const int earlier = ending_at[at];
            const bool starts_word = at == 0 || !text[at - 1].isLetterOrNumber();
            ending_at[at] = text[at] != word[letter] ? no_match
                                                     : std::max(best_before, just_before + for_a_run) +
                                                           (starts_word ? for_a_start : 0);
            best_before = std::max(best_before, earlier);
            just_before = earlier;
        }
    }
    const int best = ending_at.empty() ? no_match : std::ranges::max(ending_at);
    // Letters that are merely strewn about would match nearly anything.
    return best >= 2 * (word.size() - 1) ? std::optional(best) : std::nullopt;
}

}  // namespace

std::optional<int> fuzzy_score(const QString& typed, const QString& text) {
    const QString lower = text.toLower();
    int total = 0;
    for (const QString& word : typed.toLower().split(' ', Qt::SkipEmptyParts)) {
        const std::optional<int> score = word_score(word, lower);
        if (!score) {
            return std::nullopt;
        }
        total += *score;
    }
    return total;
}

}  // namespace graphstep
