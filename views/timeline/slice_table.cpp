#include "views/timeline/slice_table.h"

#include <spdlog/fmt/fmt.h>

#include "core/base/text.h"
#include "core/export/figure_settings.h"
#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

constexpr std::size_t most_summary_arguments = 4;
constexpr std::size_t longest_summary_part = 300;
constexpr std::size_t most_listed_arrows = 20;

std::string value_text(const SliceArgument& argument) {
    const Json text = argument.value.starts_with('"') ? Json::parse(argument.value, nullptr, false) : Json();
    return one_line(text.is_string() ? text.get<std::string>() : argument.value);
}

}  // namespace

std::string slice_summary(const Arrangement& arrangement, Pick pick) {
    const Timeline& timeline = *arrangement.files[pick.file];
    const Label label = timeline.labels[timeline[pick.slice].label];
    const Interval time = time_of(arrangement, pick);
    std::string text = fmt::format("{}\n{}, from {}", label.title.substr(0, longest_summary_part),
                                   duration_text(time.duration_ns), duration_text(time.start_ns));
    if (label.kind == SliceKind::counter) {
        text += "\n" + counter_text(timeline.lane_of(pick.slice.row).values[pick.slice.index]);
    }
    const std::vector<SliceArgument> arguments = arguments_of(label);
    for (const SliceArgument& argument :
         std::span(arguments).first(std::min(arguments.size(), most_summary_arguments))) {
        const std::string value = value_text(argument);
        text +=
            value.empty() ? "" : fmt::format("\n{}: {}", argument.key, value).substr(0, longest_summary_part);
    }
    return text;
}

Table slice_table(const Arrangement& arrangement, Pick pick, const Neighbours& neighbours) {
    const Timeline& timeline = *arrangement.files[pick.file];
    const Slice& slice = timeline[pick.slice];
    const Label label = timeline.labels[slice.label];
    const Interval time = time_of(arrangement, pick);
    Table table{std::string(label.title), {}, {{"Field"}, {"Value"}}};
    table.notes.push_back(fmt::format("{}, from {}; {} on {}{}.", duration_text(time.duration_ns),
                                      exact_time_text(time.start_ns), name_of(label.kind),
                                      timeline.lane_of(pick.slice.row).name,
                                      slice.critical != 0 ? ", on the critical path" : ""));
    const auto add = [&](std::string_view field, const std::string& value) {
        if (!value.empty()) {
            table.rows.push_back({{{std::string(field)}, {value}}, value});
        }
    };
    const auto describe = [&](SliceRef at) {
        const SliceRef parent =
            timeline.lane_of(at.row).kind == LaneKind::host ? parent_of(timeline, at) : SliceRef();
        return fmt::format(
            "{}{} on {}", timeline.labels[timeline[at].label].title,
            parent.row == no_id ? "" : fmt::format(" in {}", timeline.labels[timeline[parent].label].title),
            timeline.lane_of(at.row).name);
    };
    add("Full name", label.name == label.title ? "" : demangled(std::string(label.name)));
    add("Value", label.kind == SliceKind::counter
                     ? counter_text(timeline.lane_of(pick.slice.row).values[pick.slice.index])
                     : "");
    add("Category", std::string(label.category));
    for (const bool arrives : {true, false}) {
        const auto& arrows = arrives ? neighbours.into : neighbours.out_of;
        constexpr std::array<std::array<const char*, 2>, arrow_kinds.size()> verbs{
            {{"Launches", "Launched by"}, {"Awaited by", "Waited for"}, {"Leads to", "Follows"}}};
        for (const auto& [kind, arrow] :
             std::span(arrows).first(std::min(arrows.size(), most_listed_arrows))) {
            add(verbs.at(static_cast<int>(kind)).at(arrives ? 1 : 0),
                fmt::format("{}, {} {}", describe(arrives ? arrow.from : arrow.to),
                            duration_text(arrow.to_ns - arrow.from_ns), arrives ? "earlier" : "later"));
        }
    }
    for (const SliceArgument& argument : arguments_of(label)) {
        add(argument.key, value_text(argument));
    }
    add("correlation", timeline.origins.empty() && slice.tag != 0 ? std::to_string(slice.tag) : "");
    return table;
}

}  // namespace graphstep
