#include "views/notice/made_up_mark.h"

#include "views/theme/widgets.h"

namespace graphstep {

QLabel* made_up_mark(const char* name) {
    QLabel* mark = plain_label("Collectives made up", "mark");
    mark->setObjectName(name);
    mark->setToolTip(
        tooltip("The other ranks were imitated. What the collectives received is made up, and so is every "
                "value that follows from it. Their times hold no waiting."));
    return mark;
}

}  // namespace graphstep
