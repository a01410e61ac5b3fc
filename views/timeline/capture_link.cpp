#include "views/timeline/capture_link.h"

#include <QScopedValueRollback>

namespace graphstep {

CaptureLink::CaptureLink(Session& session, TimelineState& state) : session_(session), state_(state) {
    connect(&session, &Session::document_changed, this, [this] {
        state_.open(session_.document() ? std::vector{opened_file()} : std::vector<OpenedFile>());
    });
    connect(&session, &Session::tasks_changed, this, [this] {
        std::vector<OpenedFile> opened_files = state_.opened_files();
        opened_files.front() = opened_file();
        state_.set_highlights({});
        state_.replace(std::move(opened_files));
        follow_session();
    });
    connect(&session, &Session::selection_changed, this, &CaptureLink::follow_session);
    connect(&state, &TimelineState::selection_changed, this, &CaptureLink::follow_timeline);
}

OpenedFile CaptureLink::opened_file() const {
    const DocumentPtr& document = session_.document();
    return {document->file, {session_.tasks(), &session_.tasks()->timeline}, {document, &document->capture}};
}

void CaptureLink::follow_session() {
    if (session_.node() == no_id) {
        return;
    }
    const OutlineNode& node = session_.document()->outline[session_.node()];
    const Timeline& timeline = session_.tasks()->timeline;
    std::vector<TimelineState::Highlight> highlights;
    for (SectionId section = 0; section < std::ssize(timeline.sections); ++section) {
        // CUDA orders a graph's kernels as it likes, so those of a range of ops need not lie together.
        SliceRef after_last;
        timeline.for_each_slice(timeline.rows_in(section, Layer::work), [&](SliceRef at, const Slice& slice) {
            const SliceOrigin* origin = timeline.origin_of(slice);
            if (origin != nullptr && (node.kernel != no_id ? origin->node == node.kernel
                                                           : origin->first_op >= node.first_op &&
                                                                 origin->first_op < node.end_op)) {
                Interval& time =
                    (at == after_last ? highlights.back() : highlights.emplace_back(at.row, slice.time)).time;
                time.duration_ns = slice.time.end_ns() - time.start_ns;
                after_last = {at.row, at.index + 1};
            }
        });
    }
    if (!selecting_ && state_.pick()) {
        state_.select({});
    }
    state_.set_highlights(std::move(highlights));
    if (!selecting_ && !state_.range() && state_.selected_time()) {
        state_.reveal(*state_.selected_time());
    }
}

void CaptureLink::follow_timeline() {
    if (!state_.pick() || state_.pick()->file != 0) {
        return;
    }
    const Timeline& timeline = session_.tasks()->timeline;
    const Slice& slice = timeline[state_.pick()->slice];
    const SliceOrigin* origin = timeline.origin_of(slice);
    if (origin == nullptr) {
        return;
    }
    const Outline& outline = session_.document()->outline;
    const Label label = timeline.labels[slice.label];
    NodeId node =
        origin->node != no_id ? outline.node_of_kernel[origin->node] : outline.node_of_op[origin->first_op];
    while (label.kind == SliceKind::module && node != Outline::root &&
           (outline[node].kind == OutlineNode::Kind::op || outline[node].end_op < origin->end_op ||
            outline[node].title != label.name)) {
        node = outline[node].parent;
    }
    const QScopedValueRollback selecting(selecting_, true);
    session_.select_node(node);
}

}  // namespace graphstep
