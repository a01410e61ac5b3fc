#include "core/export/figure_settings.h"

#include <spdlog/fmt/ranges.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr int preset_version = 1;
constexpr std::uintmax_t largest_preset_bytes = 20'000'000;
constexpr std::pair<std::int64_t, std::int64_t> time_limits{-1'000'000'000'000'000'000,
                                                            1'000'000'000'000'000'000};

/// A field that is absent keeps its value.
template <typename Value>
void take_setting(const Json& json, const char* key, Value& value) {
    try {
        if (json.contains(key)) {
            json[key].get_to(value);
        }
    } catch (const Json::exception&) {
        throw InputError("{} cannot be {}", key, json_text(json[key]).substr(0, 60));
    }
}

template <typename Number>
void take_setting(const Json& json, const char* key, Number& value, std::pair<Number, Number> limits) {
    auto real = static_cast<double>(value);
    take_setting(json, key, real);
    if (std::clamp(real, static_cast<double>(limits.first), static_cast<double>(limits.second)) != real) {
        throw InputError("{} must be from {} to {}, not {}", key, limits.first, limits.second, real);
    }
    take_setting(json, key, value);
}

void take_switch(const Json& json, const char* key, std::optional<bool>& value) {
    if (json.contains(key)) {
        take_setting(json, key, value.emplace());
    }
}

Json interval_json(Interval time) {
    return {{"start_ns", time.start_ns}, {"end_ns", time.end_ns()}};
}

Interval interval_from(const Json& json) {
    std::int64_t start = 0;
    take_setting(json, "start_ns", start, time_limits);
    std::int64_t end = start;
    take_setting(json, "end_ns", end, {start, time_limits.second});
    return {start, end - start};
}

void take_choices(const Json& json, TimelineChoices& choices) {
    std::map<std::string, Json> lanes;
    take_setting(json, "lanes", lanes);
    for (const auto& [key, lane] : lanes) {
        LaneChoice& choice = choices.lanes[key];
        take_setting(lane, "name", choice.name);
        take_switch(lane, "hidden", choice.hidden);
        take_switch(lane, "folded", choice.folded);
        take_setting(lane, "pinned", choice.pinned);
    }
    std::vector<Json> markers;
    take_setting(json, "markers", markers);
    for (const Json& marker : markers) {
        take_setting(marker, "label", choices.markers.emplace_back(Marker{interval_from(marker)}).label);
    }
    std::vector<Json> zeros;
    take_setting(json, "zero_ns", zeros);
    for (const Json& zero : zeros) {
        take_setting({{"zero_ns", zero}}, "zero_ns", choices.zero_ns.emplace_back(), time_limits);
    }
    take_setting(json, "order", choices.order);
    take_setting(json, "only_chosen", choices.only_chosen);
    take_setting(json, "pack", choices.pack);
    take_setting(json, "arrows", choices.arrows);
    take_setting(json, "critical_path", choices.critical_path);
    take_setting(json, "idle", choices.idle);
}

std::filesystem::path preset_folder() {
    const auto variable = [](const char* name) {
        return std::string(std::getenv(name) != nullptr ? std::getenv(name) : "");
    };
    const std::string chosen = variable("XDG_CONFIG_HOME");
    return std::filesystem::path(chosen.empty() ? variable("HOME") + "/.config" : chosen) / "graphstep" /
           "presets";
}

bool names_a_file(const std::string& name) {
    return lowercase(name).ends_with(".json") || name.find('/') != std::string::npos;
}

bool is_preset_file(const std::filesystem::path& path) {
    return std::filesystem::file_size(path) <= largest_preset_bytes &&
           Json::parse(read_file(path), nullptr, false).contains("graphstep_preset");
}

}  // namespace

Json preset_json(const FigureSettings& settings) {
    const TimelineChoices& choices = settings.choices;
    Json json{{"graphstep_preset", preset_version},
              {"width_mm", settings.width_mm},
              {"font_pt", settings.font_pt},
              {"palette", settings.palette == FigurePalette::grey ? "grey" : "color"},
              {"dpi", settings.dpi},
              {"depth", settings.depth},
              {"legend", settings.legend},
              {"caption", settings.caption},
              {"align", settings.align},
              {"range", settings.range ? interval_json(*settings.range) : Json()},
              {"only_chosen", choices.only_chosen},
              {"pack", choices.pack},
              {"arrows", choices.arrows},
              {"critical_path", choices.critical_path},
              {"idle", choices.idle},
              {"zero_ns", choices.zero_ns},
              {"order", choices.order},
              {"lanes", Json::object()},
              {"markers", Json::array()}};
    for (const auto& [key, choice] : choices.lanes) {
        Json& lane = json["lanes"][key] = {{"name", choice.name}, {"pinned", choice.pinned}};
        for (const auto& [field, value] :
             {std::pair("hidden", choice.hidden), std::pair("folded", choice.folded)}) {
            if (value) {
                lane[field] = *value;
            }
        }
    }
    for (const Marker& marker : choices.markers) {
        json["markers"].emplace_back(interval_json(marker.time))["label"] = marker.label;
    }
    return json;
}

FigureSettings settings_from_preset(const Json& json) {
    int version = 0;
    take_setting(json, "graphstep_preset", version);
    if (version != preset_version) {
        throw version > preset_version ? InputError("it has version {}, and needs a newer graphstep", version)
                                       : InputError("it has no \"graphstep_preset\": 1");
    }
    FigureSettings settings;
    take_setting(json, "width_mm", settings.width_mm, FigureSettings::width_limits);
    take_setting(json, "font_pt", settings.font_pt, FigureSettings::font_limits);
    take_setting(json, "dpi", settings.dpi, FigureSettings::dpi_limits);
    take_setting(json, "depth", settings.depth, FigureSettings::depth_limits);
    take_setting(json, "legend", settings.legend);
    take_setting(json, "caption", settings.caption);
    take_setting(json, "align", settings.align);
    std::string palette = "color";
    take_setting(json, "palette", palette);
    if (palette != "color" && palette != "grey") {
        throw InputError("palette must be color or grey, not {}", palette);
    }
    settings.palette = palette == "grey" ? FigurePalette::grey : FigurePalette::color;
    if (json.contains("range") && !json["range"].is_null()) {
        settings.range = interval_from(json["range"]);
    }
    take_choices(json, settings.choices);
    return settings;
}

FigureSettings load_preset(const std::string& name) {
    const std::vector<std::string> known = preset_names();
    if (!names_a_file(name) && std::ranges::count(known, name) == 0) {
        throw InputError("there is no preset named {}; {} has {}", name, preset_folder().string(),
                         known.empty() ? "none" : fmt::format("{}", fmt::join(known, ", ")));
    }
    const std::filesystem::path path =
        names_a_file(name) ? std::filesystem::path(name) : preset_folder() / (name + ".json");
    if (std::error_code absent; std::filesystem::file_size(path, absent) > largest_preset_bytes && !absent) {
        throw InputError("{} is too large to be a preset", path.string());
    }
    const std::string text = read_file(path);
    try {
        return settings_from_preset(parse_json(text));
    } catch (const std::exception& error) {
        throw InputError("{} is no usable preset: {}", path.string(), error.what());
    }
}

void save_preset(const std::string& name, const FigureSettings& settings) {
    if (trimmed(name).empty()) {
        throw InputError("a preset needs a name");
    }
    std::error_code absent;
    if (names_a_file(name) && std::filesystem::is_regular_file(name, absent) && !is_preset_file(name)) {
        throw InputError("{} exists and is no preset, so it is not replaced", name);
    }
    if (std::error_code reported_by_the_write; !names_a_file(name)) {
        std::filesystem::create_directories(preset_folder(), reported_by_the_write);
    }
    write_file(names_a_file(name) ? std::filesystem::path(name) : preset_folder() / (name + ".json"),
               json_text(preset_json(settings), 2) + "\n");
}

std::vector<std::string> preset_names() {
    std::vector<std::string> names;
    std::error_code no_folder;
    for (const auto& entry : std::filesystem::directory_iterator(preset_folder(), no_folder)) {
        if (entry.path().extension() == ".json") {
            names.push_back(entry.path().stem());
        }
    }
    std::ranges::sort(names);
    return names;
}

std::int64_t parse_time(std::string_view text) {
    text = trimmed(text);
    constexpr std::array<std::pair<std::string_view, long double>, 6> units{
        {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"μs", 1e3}, {"ms", 1e6}, {"s", 1e9}}};
    for (const auto& [unit, ns] : units) {
        const std::optional<double> count =
            text.ends_with(unit) ? parse_real(trimmed(text.substr(0, text.size() - unit.size())))
                                 : std::nullopt;
        if (count && std::abs(*count * ns) <= time_limits.second) {
            return std::llround(*count * ns);
        }
    }
    if (parse_real(text) == 0.0) {
        return 0;
    }
    throw InputError("{} is no time; write a number and a unit, as in 1.5ms or 200us",
                     text.empty() ? "nothing" : text);
}

std::string exact_time_text(std::int64_t ns) {
    return shifted_decimal(ns, 6) + " ms";
}

}  // namespace graphstep
