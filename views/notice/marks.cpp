#include "views/notice/marks.h"

#include "views/theme/widgets.h"

namespace graphstep {
namespace {

QLabel* explained_mark(const char* name, const QString& text, const QString& explanation) {
    QLabel* mark = plain_label(text, "mark");
    mark->setObjectName(name);
    mark->setToolTip(tooltip(explanation));
    return mark;
}

}  // namespace

QLabel* emulation_mark(const char* name) {
    return explained_mark(name, "CUDA emulated",
                          "There was no GPU, so the virtual GPU ran the CUDA calls, with the CPU's kernels. "
                          "Times and memory figures say nothing about a GPU.");
}

QLabel* made_up_mark(const char* name) {
    return explained_mark(
        name, "Collectives made up",
        "The other ranks were imitated. What the collectives received is made up, and so is every "
        "value that follows from it. Their times hold no waiting.");
}

}  // namespace graphstep
