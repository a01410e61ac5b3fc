#pragma once

#include "views/timeline/timeline_state.h"

class QMenu;

// What the menus of a timeline offer.
namespace graphstep {

void add_lane_commands(QMenu& menu, TimelineState& state, const Band& band);
void add_slice_commands(QMenu& menu, TimelineState& state, Pick pick);
void add_marker_commands(QMenu& menu, TimelineState& state, int marker);
/// Submenus for what only the mouse can point at: the section of `lane`, which may be null, and the markers.
void add_headings_and_markers(QMenu& menu, TimelineState& state, const Band* lane);
/// A tick for each lane that is shown.
void add_lane_list(QMenu& menu, TimelineState& state);

void ask_for_lane_name(TimelineState& state, const Band& band, QWidget* parent);
void ask_for_marker_label(TimelineState& state, int marker, QWidget* parent);
/// Adds a marker, or removes the one that is there. If `labelled` it asks for the label, and removes none.
void toggle_marker(TimelineState& state, Interval time, bool labelled, QWidget* parent);

}  // namespace graphstep
