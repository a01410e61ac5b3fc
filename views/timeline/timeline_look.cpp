#include "views/timeline/timeline_look.h"

#include <QFontMetricsF>

#include "views/theme/theme.h"

namespace graphstep {
namespace {

void paint_kinds(TimelinePalette& palette, QRgb fill, std::initializer_list<SliceKind> kinds) {
    for (const SliceKind kind : kinds) {
        palette[kind] = QColor(fill).rgb();
    }
}

TimelinePalette on_paper() {
    return {.marker = Qt::black,
            .paper = Qt::white,
            .ink = Qt::black,
            .muted = QColor(0x444444),
            .rule = QColor(0xdddddd)};
}

/// Pale fills, which stay in the background on white, would glare.
void dim_for_dark_paper(TimelinePalette& palette) {
    using enum SliceKind;
    for (QRgb& fill : palette.by_name) {
        const QColor pale(fill);
        fill = QColor::fromHsv(pale.hsvHue(), 2 * pale.hsvSaturation(), 120).rgb();
    }
    paint_kinds(palette, colors().module.rgb(), {python});
    paint_kinds(palette, 0x596273, {view, whole_call, unfinished, async, instant, idle});
    paint_kinds(palette, 0x6f6345, {call});
    paint_kinds(palette, 0x396b8a, {op, other});
    paint_kinds(palette, 0x63452e, {graph});
    paint_kinds(palette, 0x6b672c, {sync});
    palette.arrows = {colors().muted, colors().ink, colors().faint};
    palette.critical = colors().error;
}

}  // namespace

TimelinePalette TimelinePalette::for_screen() {
    using enum SliceKind;
    TimelinePalette palette = for_color_print();
    paint_kinds(palette, colors().module.rgb(), {module, annotation});
    paint_kinds(palette, tint(colors().forward, 0.75).rgb(), {forward});
    paint_kinds(palette, tint(colors().backward, 0.75).rgb(), {backward});
    palette.by_name = {0xffa9c6f2, 0xfff3c795, 0xffa5d9c0, 0xffedb4d0,
                       0xffa3dce6, 0xffded795, 0xffcdb9ec, 0xffc4dfa4};
    if (colors().is_dark) {
        dim_for_dark_paper(palette);
    }
    palette.paper = colors().paper;
    palette.marker = colors().difference;
    palette.ink = colors().ink;
    palette.muted = colors().muted;
    palette.rule = tint(colors().rule, 0.6);
    return palette;
}

TimelinePalette TimelinePalette::for_color_print() {
    using enum SliceKind;
    TimelinePalette palette = on_paper();
    paint_kinds(palette, 0xe0e0e0, {module, annotation, python});
    paint_kinds(palette, 0xb8b8b8, {view, whole_call, unfinished, async, instant, idle});
    paint_kinds(palette, 0xd9c7a0, {call});
    paint_kinds(palette, 0x9fd3f2, {op, other});
    paint_kinds(palette, 0x56b4e9, {forward});
    paint_kinds(palette, 0x0072b2, {kernel, replay});
    paint_kinds(palette, 0x8c7ab8, {counter});
    paint_kinds(palette, 0xe69f00, {backward, launch});
    paint_kinds(palette, 0xd55e00, {graph_launch, unmatched});
    paint_kinds(palette, 0xf8d9bf, {graph});
    paint_kinds(palette, 0xcc79a7, {collective, host_collective, exchange});
    paint_kinds(palette, 0xf0e442, {waiting});
    paint_kinds(palette, 0xb2182b, {late});
    paint_kinds(palette, 0x009e73, {copy, fill});
    paint_kinds(palette, 0xf7f0a0, {sync});
    palette.arrows = {QColor(0x555555), QColor(0x222222), QColor(0x777777)};
    palette.critical = QColor(0xb2182b);
    return palette;
}

TimelinePalette TimelinePalette::for_grey_print() {
    using enum SliceKind;
    TimelinePalette palette = on_paper();
    paint_kinds(palette, 0xe8e8e8, {module, annotation, python, graph, waiting});
    paint_kinds(palette, 0xbcbcbc,
                {view, whole_call, op, other, call, sync, copy, fill, unfinished, async, instant, idle});
    paint_kinds(palette, 0x6e6e6e, {forward, kernel, replay, launch, counter});
    paint_kinds(palette, 0x262626,
                {backward, unmatched, graph_launch, collective, host_collective, exchange, late});
    palette.arrows = {QColor(0x555555), QColor(Qt::black), QColor(0x777777)};
    palette.critical = Qt::black;
    return palette;
}

QRgb TimelinePalette::fill_of(const Labels& labels, LabelId label) const {
    const SliceKind kind = labels.kind(label);
    if (by_name.empty() ||
        (kind != SliceKind::other && kind != SliceKind::python && kind != SliceKind::async)) {
        return (*this)[kind];
    }
    return by_name[std::hash<std::string_view>()(labels[label].title.substr(0, 32)) % by_name.size()];
}

double TimelineLook::text_height() const {
    return std::ceil(QFontMetricsF(font).height());
}

QFont TimelineLook::bold() const {
    QFont heavier = font;
    heavier.setWeight(is_figure ? QFont::Bold : QFont::DemiBold);
    return heavier;
}

}  // namespace graphstep
