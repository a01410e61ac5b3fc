#include "views/timeline/lane_commands.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QMenu>

#include "core/base/text.h"
#include "views/notice/prompt_dialog.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr int most_listed_lanes = 400;

QAction* add_change(QMenu& menu, const QString& text, TimelineState& state,
                    std::function<void(TimelineChoices&)> edit) {
    return menu.addAction(text, &state, [&state, edit = std::move(edit)] { state.change(edit); });
}

void ask_for_text(TimelineState& state, const QString& title, const QString& explanation,
                  const PromptDialog::Field& field, QWidget* parent,
                  std::function<void(TimelineChoices&, std::string)> apply) {
    auto* dialog = new PromptDialog(title, explanation, {field}, parent);
    dialog->on_submit = [&state, dialog, apply = std::move(apply)](const QStringList& answers) {
        state.change(
            [&](TimelineChoices& choices) { apply(choices, answers.front().trimmed().toStdString()); });
        dialog->finish({});
    };
    QObject::connect(&state, &TimelineState::files_changed, dialog, &QDialog::reject);
    dialog->open();
}

/// The next lane of its section that is shown, or null.
const Band* band_beside(const Arrangement& arrangement, const Band& band, int direction) {
    for (auto index = &band - arrangement.bands.data() + direction;
         index < std::ssize(arrangement.bands) && !arrangement.bands[index].is_heading();
         index += direction) {
        if (!arrangement.bands[index].hidden && arrangement.bands[index].pinned == band.pinned) {
            return &arrangement.bands[index];
        }
    }
    return nullptr;
}

}  // namespace

void ask_for_lane_name(TimelineState& state, const Band& band, QWidget* parent) {
    ask_for_text(state, "Rename", "Exports use this name too. An empty one brings the old one back.",
                 {"Name", qt_line(band.name)}, parent,
                 [key = band.key](TimelineChoices& choices, std::string name) {
                     choices.lanes[key].name = std::move(name);
                 });
}

void ask_for_marker_label(TimelineState& state, int marker, QWidget* parent) {
    ask_for_text(state, "Marker", "Without a label, it shows its time.",
                 {"Label", qt_line(state.arrangement().choices.markers[marker].label)}, parent,
                 [marker](TimelineChoices& choices, std::string label) {
                     choices.markers[marker].label = std::move(label);
                 });
}

void toggle_marker(TimelineState& state, Interval time, bool labelled, QWidget* parent) {
    int index = 0;
    state.change([&](TimelineChoices& choices) {
        const auto same = std::ranges::find(choices.markers, time, &Marker::time);
        index = static_cast<int>(same - choices.markers.begin());
        if (same == choices.markers.end()) {
            choices.markers.push_back({time});
        } else if (!labelled) {
            choices.markers.erase(same);
        }
    });
    if (labelled) {
        ask_for_marker_label(state, index, parent);
    }
}

void add_lane_commands(QMenu& menu, TimelineState& state, const Band& band) {
    const std::string key = band.key;
    menu.addSeparator();
    menu.addAction(band.is_heading() ? "&Rename Section…" : "&Rename Lane…", &state,
                   [&state, band, parent = menu.parentWidget()] { ask_for_lane_name(state, band, parent); });
    add_change(menu, band.is_heading() ? "&Hide Section" : "&Hide Lane", state,
               [key](TimelineChoices& choices) { choices.lanes[key].hidden = true; });
    if (band.is_heading()) {
        return;
    }
    add_change(menu, band.pinned ? "Un&pin" : "&Pin to the Top", state,
               [key](TimelineChoices& choices) { choices.lanes[key].pinned ^= true; });
    add_change(menu, band.folded ? "Un&fold" : "&Fold", state,
               [key, folded = band.folded](TimelineChoices& choices) { choices.lanes[key].folded = !folded; })
        ->setEnabled(band.can_fold);
    for (const int direction : {-1, 1}) {
        const Band* other = band_beside(state.arrangement(), band, direction);
        add_change(menu, direction < 0 ? "Move &Up" : "Move &Down", state,
                   [&state, key, onto = other != nullptr ? other->key : ""](TimelineChoices& choices) {
                       move_lane(state.arrangement(), key, onto, choices);
                   })
            ->setEnabled(other != nullptr);
    }
}

void add_slice_commands(QMenu& menu, TimelineState& state, Pick pick) {
    const Interval time = time_of(state.arrangement(), pick);
    const Timeline& timeline = *state.arrangement().files[pick.file];
    if (state.stack() != nullptr && state.opened_files()[pick.file].capture) {
        const SliceOrigin* origin = timeline.origin_of(timeline[pick.slice]);
        menu.addAction("&Open in Its Rank's Capture", &state,
                       [&state, pick, op = origin != nullptr ? origin->first_op : no_id] {
                           Q_EMIT state.rank_requested(pick.file, op, no_id);
                       });
    }
    menu.addAction("Select Its R&ange", &state, [&state, time] { state.select_range(time); })
        ->setEnabled(time.duration_ns > 0);
    menu.addAction("&Mark…", &state, [&state, time, parent = menu.parentWidget()] {
        toggle_marker(state, time, true, parent);
    });
    menu.addAction("Put Time &0 at Its Start", &state, [&state, pick] { state.make_zero(pick); });
    menu.addAction("&Copy Its Name", [name = qt(timeline.labels[timeline[pick.slice].label].name)] {
        QGuiApplication::clipboard()->setText(name);
    });
}

void add_marker_commands(QMenu& menu, TimelineState& state, int marker) {
    menu.addAction("&Label…", &state, [&state, marker, parent = menu.parentWidget()] {
        ask_for_marker_label(state, marker, parent);
    });
    add_change(menu, "&Remove Marker", state, [marker](TimelineChoices& choices) {
        choices.markers.erase(choices.markers.begin() + marker);
    });
    add_change(menu, "Remove &All Markers", state, [](TimelineChoices& choices) { choices.markers.clear(); });
}

void add_headings_and_markers(QMenu& menu, TimelineState& state, const Band* lane) {
    // The commands' dialogs belong to the menu's parent, and must outlive the menu.
    const auto add_submenu = [&](const QString& title) -> QMenu& {
        auto* submenu = new QMenu(title, menu.parentWidget());
        QObject::connect(&menu, &QObject::destroyed, submenu, &QObject::deleteLater);
        menu.addMenu(submenu);
        return *submenu;
    };
    menu.addSeparator();
    for (const Band& band : state.arrangement().bands) {
        if (lane != nullptr && band.is_heading() && band.file == lane->file &&
            band.section == lane->section) {
            add_lane_commands(add_submenu("&Section"), state, band);
        }
    }
    for (int index = 0; const Marker& marker : state.arrangement().choices.markers) {
        const std::string name =
            marker.label.empty() ? "at " + duration_text(marker.time.start_ns) : marker.label;
        add_marker_commands(add_submenu("Marker " + qt_line(name).left(80).replace("&", "&&")), state,
                            index++);
    }
}

void add_lane_list(QMenu& menu, TimelineState& state) {
    add_change(menu, "&Reset Lanes", state, [](TimelineChoices& choices) {
        choices.lanes.clear();
        choices.order.clear();
    });
    for (const Band& band : state.arrangement().bands) {
        // Those that are hidden are always listed, since nothing else brings them back.
        if (band.hidden || menu.actions().size() < most_listed_lanes) {
            if (band.is_heading()) {
                menu.addSeparator();
            }
            QAction* action = add_change(
                menu, (band.is_heading() ? "" : "    ") + qt_line(band.name).left(80).replace("&", "&&"),
                state, [&state, band](TimelineChoices& choices) {
                    set_shown(state.arrangement(), band, band.hidden, choices);
                });
            action->setCheckable(true);
            action->setChecked(!band.hidden);
        }
    }
}

}  // namespace graphstep
