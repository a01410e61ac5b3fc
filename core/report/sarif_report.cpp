#include "core/report/sarif_report.h"

#include <spdlog/fmt/fmt.h>

#include <set>

#include "core/base/installation.h"
#include "core/rules/registry.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* root_id = "%SRCROOT%";

std::string percent_encoded(std::string_view path) {
    std::string uri;
    for (const unsigned char letter : path) {
        const bool is_plain =
            std::isalnum(letter) != 0 ||
            std::string_view("/-._~").find(static_cast<char>(letter)) != std::string_view::npos;
        uri += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
    }
    return uri;
}

/// SARIF takes braces for placeholders, and "[text](target)" for a link.
Json sarif_message(std::string_view text) {
    std::string plain;
    for (const char letter : text) {
        plain += letter == '(' && plain.ends_with(']') ? " " : "";
        plain.append(letter == '{' || letter == '}' ? 2 : 1, letter);
    }
    return {{"text", plain}};
}

Json sarif_location(const fs::path& file, int line, const fs::path& root) {
    const fs::path relative = file.is_absolute() ? file.lexically_normal().lexically_relative(root) : file;
    Json place{{"artifactLocation",
                relative.empty() || *relative.begin() == ".."
                    ? Json{{"uri", "file://" + percent_encoded(fs::absolute(file).string())}}
                    : Json{{"uri", percent_encoded(relative.string())}, {"uriBaseId", root_id}}}};
    if (line > 0) {
        place["region"] = {{"startLine", line}};
    }
    return {{"physicalLocation", place}};
}

Json sarif_result(const Finding& finding, const fs::path& root) {
    Json result{{"ruleId", finding.rule},
                {"level", name_of(finding.severity)},
                {"properties", {{"evidence", finding.evidence}}},
                {"suppressions", Json::array()}};
    std::string text = finding.message;
    for (const Consequence& other : finding.consequences) {
        if (other.file.empty()) {
            text += "\n" + consequence_text(other);
        } else {
            Json& related = result["relatedLocations"];
            const std::size_t id = related.size();
            related.emplace_back(sarif_location(other.file, other.line, root))
                .update({{"id", id}, {"message", sarif_message(other.message)}});
        }
    }
    result["message"] = sarif_message(finding.fix.empty() ? text : text + "\nFix: " + finding.fix);
    if (const Frame* const place = user_frame(finding.stack)) {
        result["locations"].push_back(sarif_location(place->file, place->line, root));
    }
    if (!finding.accepted.empty()) {
        result["suppressions"].push_back({{"kind", finding.accepted == "comment" ? "inSource" : "external"},
                                          {"justification", acceptance_text(finding)}});
    }
    return result;
}

}  // namespace

Json sarif_json(std::span<const Finding> findings, const fs::path& root, std::span<const std::string> notes,
                bool has_failed) {
    Json rules = Json::array();
    for (const Rule& rule : all_rules()) {
        rules.push_back({{"id", rule.id},
                         {"shortDescription", sarif_message(rule.name)},
                         {"defaultConfiguration", {{"level", name_of(rule.severity)}}}});
    }
    // Many graphs from one line have the same findings.
    Json results = Json::array();
    std::set<Json> known;
    for (const Finding& finding : findings) {
        if (const auto [result, is_new] = known.insert(sarif_result(finding, root)); is_new) {
            results.push_back(*result);
        }
    }
    Json invocation{{"executionSuccessful", !has_failed}, {"toolConfigurationNotifications", Json::array()}};
    for (const std::string& note : notes) {
        invocation["toolConfigurationNotifications"].push_back(
            {{"level", "note"}, {"message", sarif_message(note)}});
    }
    const Json run{
        {"tool", {{"driver", {{"name", "graphstep"}, {"version", version()}, {"rules", rules}}}}},
        {"originalUriBaseIds", {{root_id, {{"uri", "file://" + percent_encoded((root / "").string())}}}}},
        {"invocations", Json::array({invocation})},
        {"results", results}};
    return {{"$schema",
             "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
            {"version", "2.1.0"},
            {"runs", Json::array({run})}};
}

}  // namespace graphstep
