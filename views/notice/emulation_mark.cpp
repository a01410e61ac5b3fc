#include "views/notice/emulation_mark.h"

#include "views/theme/widgets.h"

namespace graphstep {

QLabel* emulation_mark(const char* name) {
    QLabel* mark = plain_label("CUDA emulated", "mark");
    mark->setObjectName(name);
    mark->setToolTip(
        tooltip("There was no GPU, so the program's CUDA calls ran on the CPU. "
                "Times and memory figures say nothing about a GPU."));
    return mark;
}

}  // namespace graphstep
