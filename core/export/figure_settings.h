#pragma once

#include <filesystem>

#include "core/timeline/arrangement.h"
#include "core/trace/json.h"

namespace graphstep {

enum class FigurePalette { color, grey };

/// All that decides an export, besides its files. Its JSON is a preset, which later versions must read.
struct FigureSettings {
    static constexpr double one_column_mm = 85;
    static constexpr double two_columns_mm = 178;
    static constexpr std::pair<double, double> width_limits{40, 1000};
    static constexpr std::pair<double, double> font_limits{4, 24};
    static constexpr std::pair<int, int> dpi_limits{36, 2400};
    static constexpr std::pair<int, int> depth_limits{0, 1000};

    TimelineChoices choices{.pack = true};
    /// In shown time. Nothing for the whole.
    std::optional<Interval> range;
    /// Unless it is empty, each file's time 0 is the start of its first slice of this name.
    std::string align;
    double width_mm = two_columns_mm;
    double font_pt = 7;
    FigurePalette palette = FigurePalette::color;
    int dpi = 300;
    /// How many rows of nested slices a lane shows; 0 chooses by itself.
    int depth = 0;
    bool legend = true;
    bool caption = true;
    bool operator==(const FigureSettings&) const = default;
};

Json preset_json(const FigureSettings& settings);
/// Throws `InputError` that names the field.
FigureSettings settings_from_preset(const Json& json);

/// A name that ends in .json or holds a slash is a file. Any other is one of the user's presets.
FigureSettings load_preset(const std::string& name);
void save_preset(const std::string& name, const FigureSettings& settings);
std::vector<std::string> preset_names();

/// "1.5ms", "-20 us", "2 s". Throws `InputError`.
std::int64_t parse_time(std::string_view text);
/// Exactly, as `parse_time` reads it.
std::string exact_time_text(std::int64_t ns);

}  // namespace graphstep
