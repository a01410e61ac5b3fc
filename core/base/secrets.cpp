#include "core/base/secrets.h"

#include <regex>

namespace graphstep {
namespace {

// Repeats are bounded, since the library's matcher recurses for each character.
constexpr const char* secret_name =
    R"((?:token|secret|passw(?:or)?d|passphrase|pwd|credentials?|auth|authorization|)"
    R"((?:api|access|secret|private|license|wandb|openai)[-_.]?key)(?:[-_.]id)?)";

/// The tokens of a vocabulary are no secrets.
bool names_vocabulary_token(const std::string& name) {
    static const std::regex pattern("(?:^|[-_.])(?:pad|bos|eos|unk|mask|sep|cls|max|per|stop)[-_.]?token",
                                    std::regex::icase);
    return std::regex_search(name, pattern);
}

/// The first group of `pattern` stays, and the rest of each match is masked.
std::string mask_matches(const std::string& word, const std::regex& pattern) {
    std::string masked;
    auto rest = word.begin();
    for (std::sregex_iterator match(word.begin(), word.end(), pattern), end; match != end; ++match) {
        if (!names_vocabulary_token((*match)[1])) {
            masked.append(rest, (*match)[1].second).append(secret_mask);
            rest = (*match)[0].second;
        }
    }
    return masked.append(rest, word.end());
}

}  // namespace

std::vector<std::string> with_secrets_masked(std::vector<std::string> command) {
    const std::string name = std::string(R"([\w.-]{0,40})") + secret_name;
    static const std::regex option("--?(?:key|" + name + ")", std::regex::icase);
    static const std::regex whole_value("^((?:--key|" + name + R"()=)[^\n]{1,4000})", std::regex::icase);
    static const std::regex inner_value("(--" + name + R"( {1,4}["']?|)" + name +
                                            R"(["']? ?[=:] ?["']?(?:Bearer |Basic )?)[^\s"'&,]{1,4000})",
                                        std::regex::icase);
    static const std::regex url_password(R"((://[^/\s:@]{0,200}:)[^/\s@]{1,500}(?=@))");
    static const std::regex known_prefix(
        R"((^|[^\w/.-])(?:hf_[A-Za-z0-9]{30}|sk-[\w-]{20}|gh[pousr]_\w{30}|github_pat_|glpat-|xox[abp]-|)"
        R"(AKIA[A-Z0-9]{16}|AIza[\w-]{30})[\w-]{0,500})");
    bool follows_option = false;
    for (std::string& word : command) {
        if (follows_option && !word.starts_with("--")) {
            word = secret_mask;
        }
        follows_option = std::regex_match(word, option) && !names_vocabulary_token(word);
        for (const std::regex* pattern : {&whole_value, &inner_value, &url_password, &known_prefix}) {
            word = mask_matches(word, *pattern);
        }
    }
    return command;
}

}  // namespace graphstep
