#include <QApplication>
#include <QCheckBox>
#include <QClipboard>
#include <QComboBox>
#include <QHeaderView>
#include <QLineEdit>
#include <QListWidget>
#include <QMenu>
#include <QMimeData>
#include <QProcess>
#include <QPushButton>
#include <QToolTip>
#include <QTreeView>
#include <QXmlStreamReader>

#include "core/base/installation.h"
#include "tests/window/driver.h"
#include "views/export/timeline_figure.h"
#include "views/graph/graph_view.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

Json trace_event(const char* category, const std::string& name, int thread, int start_us, int us,
                 int call = 0) {
    return {{"ph", "X"},     {"cat", category}, {"name", name}, {"pid", thread == 9 ? 9 : 0},
            {"tid", thread}, {"ts", start_us},  {"dur", us},    {"args", {{"correlation", call}}}};
}

class Traces : public WindowTest {
protected:
    /// Two kernels that overlap on one stream, and one on another.
    void open_trace(const Json& more = Json::array()) {
        Json events{trace_event("cpu_op", "<b>step</b>", 9, 0, 1000),
                    trace_event("cuda_runtime", "cudaLaunchKernel", 9, 50, 30, 1),
                    trace_event("kernel", "gemm", 7, 100, 300, 1),
                    trace_event("kernel", "relu", 7, 350, 100, 2),
                    trace_event("kernel", "gemm", 8, 600, 200, 3)};
        events.insert(events.end(), more.begin(), more.end());
        write_file(folder.path() / "trace.json", json_text(events));
        window.opener().open_file(path_of("trace.json"));
        wait_until([&] { return window.timeline() != nullptr; });
    }

    TimelineState& state() { return *window.timeline(); }
    QPoint centre_of(std::string_view title) {
        return shown_timeline().canvas().rect_of(pick_named(title))->center().toPoint();
    }
    QPoint at_time(double us) { return {qRound(shown_timeline().canvas().scale().x_of(1000 * us)), 300}; }
    QPoint gutter_of(const std::string& lane) {
        return shown_timeline().canvas().gutter_of("1//" + lane)->center().toPoint();
    }
    void key(Qt::Key pressed, Qt::KeyboardModifiers modifiers = {}) {
        QTest::keyClick(&shown_timeline(), pressed, modifiers);
    }

    void drag(QPoint from, QPoint to) {
        QWidget* lanes = shown_timeline().viewport();
        QTest::mousePress(lanes, Qt::LeftButton, {}, from);
        QTest::mouseMove(lanes, to);
        QTest::mouseRelease(lanes, Qt::LeftButton, {}, to);
    }

    void choose_from_menu(QPoint at, const QString& text) {
        QContextMenuEvent event(QContextMenuEvent::Mouse, at, at);
        QApplication::sendEvent(shown_timeline().viewport(), &event);
        auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
        const QList<QAction*> actions = menu->actions();
        menu->close();
        (*std::ranges::find(actions, text, &QAction::text))->trigger();
    }

    static void answer(const QString& text) {
        auto* field = QApplication::activeModalWidget()->findChild<QLineEdit*>();
        field->setText(text);
        QTest::keyClick(field, Qt::Key_Return);
    }

    std::vector<std::string> lanes_on_screen() {
        std::vector<std::string> names;
        for (const BandLayout::Place& place : shown_timeline().canvas().layout().places_between(0, 1e9)) {
            names.push_back(place.band->name);
        }
        return names;
    }
};

TEST_F(Traces, KeysZoomPanFitAndFollowArrows) {
    open_trace();
    EXPECT_NE(centre_of("gemm").y(), centre_of("relu").y())
        << "what overlaps on a stream has a row of its own";
    key(Qt::Key_W);
    EXPECT_DOUBLE_EQ(state().end_ns() - state().start_ns(), 750'000);
    const double before = state().start_ns();
    key(Qt::Key_D);
    EXPECT_GT(state().start_ns(), before);
    key(Qt::Key_S);
    EXPECT_DOUBLE_EQ(state().start_ns(), 0);

    QTest::mouseClick(shown_timeline().viewport(), Qt::LeftButton, {}, centre_of("gemm"));
    EXPECT_EQ(find<QLabel>("selection_title").text(), "gemm");
    key(Qt::Key_F);
    EXPECT_DOUBLE_EQ(state().start_ns(), 62'500);
    key(Qt::Key_BracketLeft);
    EXPECT_EQ(state().pick(), pick_named("cudaLaunchKernel"));
    key(Qt::Key_Escape);
    EXPECT_FALSE(state().pick());
}

TEST_F(Traces, ARangeGivesBusyTimeOverlapAndASortableTable) {
    open_trace();
    drag(at_time(300), at_time(700));
    ASSERT_TRUE(state().range());
    EXPECT_NEAR(state().range()->duration_ns, 400'000, 1500);
    state().select_range({300'000, 400'000});
    wait_until([&] { return find<QLabel>("selection_title").text().startsWith("400 µs, from 300 µs"); });
    wait_until([&] {
        return find<QLabel>("selection_notes").text() ==
               "trace: busy 250 µs (62.5%), idle 150 µs, overlap 50.0 µs.";
    });
    auto& table = find<QTreeView>("selection");
    EXPECT_EQ(table.model()->index(0, 0).data(), "gemm");
    EXPECT_EQ(table.model()->index(0, 3).data(), "200 µs");
    table.sortByColumn(3, Qt::AscendingOrder);
    EXPECT_EQ(table.model()->index(0, 0).data(), "relu");

    key(Qt::Key_M, Qt::ShiftModifier);
    answer("the middle");
    EXPECT_EQ(state().arrangement().choices.markers,
              (std::vector<Marker>{{{300'000, 400'000}, "the middle"}}));
    key(Qt::Key_M);
    EXPECT_TRUE(state().arrangement().choices.markers.empty());
}

TEST_F(Traces, SearchStepsThroughMatchesAndTooltipsStayText) {
    open_trace();
    key(Qt::Key_Slash);
    QTest::keyClicks(&find<QLineEdit>("timeline_search"), "GEM\r");
    wait_until([&] { return find<QLabel>("timeline_matches").text() == "1 of 2"; });
    key(Qt::Key_Return);
    EXPECT_EQ(time_of(state().arrangement(), *state().pick()).start_ns, 600'000);

    QHelpEvent hover(QEvent::ToolTip, centre_of("<b>step</b>"), {});
    QApplication::sendEvent(shown_timeline().viewport(), &hover);
    EXPECT_TRUE(QToolTip::text().contains("&lt;b&gt;step&lt;/b&gt;")) << QToolTip::text().toStdString();
}

TEST_F(Traces, LanesAreReorderedRenamedPinnedAndHidden) {
    open_trace();
    drag(gutter_of("stream 8"), gutter_of("main thread"));
    choose_from_menu(gutter_of("stream 8"), "&Rename Lane…");
    answer("side");
    choose_from_menu(gutter_of("stream 7"), "&Pin to the Top");
    choose_from_menu(gutter_of("idle"), "&Hide Lane");
    EXPECT_EQ(lanes_on_screen(), (std::vector<std::string>{"stream 7", "trace", "side", "main thread"}));
}

TEST_F(Traces, ASecondFileGoesBelowWithADiffAndItsWarnings) {
    open_trace();
    write_file(folder.path() / "other.json",
               "[" + json_text(trace_event("kernel", "gemm", 7, 5000, 2000)) + R"(,{"ph":"C"},{"ph)");
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_O);
    choose_file("other.json");
    wait_until([&] { return state().opened_files().size() == 2; });
    EXPECT_DOUBLE_EQ(state().end_ns(), 2'000'000);
    EXPECT_NE(text_of("notice").find("cut short"), std::string::npos);
    EXPECT_NE(text_of("notice").find("1 event was skipped"), std::string::npos);
    wait_until([&] { return find<QTreeView>("kernel_diff").model()->index(0, 5).data() == "+1.50 ms"; });
}

TEST_F(Traces, CancellingOrFailingLeavesTheOpenFile) {
    open_trace();
    const TimelinePtr before = state().opened_files().front().timeline;
    window.opener().open_file(path_of("trace.json"));
    QTest::mouseClick(&find<QPushButton>("cancel_loading"), Qt::LeftButton);
    background_pool().waitForDone();
    QApplication::processEvents();
    EXPECT_FALSE(find<QPushButton>("cancel_loading").isVisible());
    write_file(folder.path() / "bad.json", "[{\"ph\" 1}]");
    window.opener().open_file(path_of("bad.json"));
    wait_until([&] { return text_of("notice").find("line 1, column 8") != std::string::npos; });
    EXPECT_EQ(state().opened_files().front().timeline, before);
}

TEST_F(Traces, TheDialogAndTheCommandWriteTheSameFigure) {
    open_trace();
    state().select_range({100'000, 600'000});
    key(Qt::Key_M);
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_E);
    EXPECT_EQ(find<QLineEdit>("export_to").text(), "0.7 ms");
    wait_until([&] { return text_of("export_status").starts_with("178 × "); });
    const int wide = find<QLabel>("export_preview").pixmap().width();
    QTest::keyClick(&find<QComboBox>("export_columns"), Qt::Key_Up);
    find<QCheckBox>("export_critical").click();
    find<QListWidget>("export_lanes").item(1)->setCheckState(Qt::Unchecked);
    wait_until([&] { return text_of("export_status").starts_with("85 × "); });
    EXPECT_NEAR(find<QLabel>("export_preview").pixmap().width(), wide * 85.0 / 178, 2);
    find<QPushButton>("export_save_preset").click();
    answer("fig3");
    for (const std::string format : {".svg", ".png", ".json"}) {
        find<QPushButton>("export_save").click();
        choose_file("dialog" + format);
        ASSERT_EQ(QProcess::execute(qt_path(window_program().parent_path() / "graphstep"),
                                    {"export", path_of("trace.json"), "--view=timeline", "--preset=fig3",
                                     "-o", path_of("command" + format)}),
                  0);
        EXPECT_TRUE(read_file(folder.path() / ("dialog" + format)) ==
                    read_file(folder.path() / ("command" + format)))
            << format;
    }
    const std::string svg = read_file(folder.path() / "dialog.svg");
    EXPECT_EQ(svg.find("main thread"), std::string::npos);
    EXPECT_NE(svg.find(">600 µs<"), std::string::npos);

    find<QPushButton>("export_copy").click();
    wait_until([&] { return text_of("export_status").starts_with("Copied"); });
    EXPECT_EQ(QApplication::clipboard()->mimeData()->data("image/svg+xml").toStdString(), svg);
    EXPECT_EQ(QApplication::clipboard()->image().size(), QImage(path_of("dialog.png")).size());
    find<QLineEdit>("export_to").setText("soon");
    wait_until([&] { return text_of("export_status").starts_with("soon is no time"); });
}

TEST_F(Traces, ADumpOpensInTheGraphView) {
    write_file(folder.path() / "graph.dot",
               R"(digraph { a[shape=octagon label="0\n_Z4reluPf"] b[label="1\nEMPTY"] a -> b })");
    window.opener().open_file(path_of("graph.dot"));
    wait_until([&] { return text_of("dump_node_title") == "relu"; });
    auto& graph = find<GraphView>("graph");
    wait_until([&] { return graph.box_on_screen(2).has_value(); });
    QTest::mouseClick(&graph, Qt::LeftButton, {}, graph.box_on_screen(2)->center().toPoint());
    EXPECT_EQ(text_of("dump_node_title"), "empty");
    open_trace();
    EXPECT_FALSE(graph.isVisible());
}

/// Where the text of a figure's SVG lies.
std::vector<std::pair<QString, QRectF>> text_boxes(const QByteArray& svg, QFont font) {
    std::vector<std::pair<QString, QRectF>> boxes;
    QPointF shift;
    for (QXmlStreamReader reader(svg); !reader.atEnd(); reader.readNext()) {
        const QXmlStreamAttributes attributes = reader.attributes();
        if (const QStringList matrix = attributes.value("transform").toString().remove(')').split(',');
            matrix.size() == 6) {
            shift = {matrix[4].toDouble(), matrix[5].toDouble()};
        }
        if (reader.isStartElement() && reader.name() == u"text") {
            font.setBold(attributes.value("font-weight") == u"700");
            const QString text = reader.readElementText();
            boxes.emplace_back(text, QFontMetricsF(font).tightBoundingRect(text).translated(
                                         shift + QPointF(attributes.value("x").toDouble(),
                                                         attributes.value("y").toDouble())));
        }
    }
    return boxes;
}

TEST_F(Traces, NoLabelOfAFigureMeetsAnotherOrLeavesThePage) {
    Json more = Json::array();
    for (int index = 0; index < 60; ++index) {
        more.push_back(trace_event("kernel", std::string(index % 17 + 1, 'W'), 20 + index % 3, 17 * index,
                                   3 * (index % 40)));
    }
    open_trace(more);
    ExportJob job = state().export_job();
    job.settings.choices.critical_path = true;
    job.settings.choices.lanes["1/"].name = job.settings.choices.lanes["1//stream 7"].name =
        std::string(150, 'M');
    for (const std::int64_t us : {0, 5, 480, 500, 990, 1000}) {
        job.settings.choices.markers.push_back({{1000 * us, us % 3 * 50'000}, "a marker's label"});
    }
    for (const auto& [width, size] : {std::pair(178.0, 7.0), {85.0, 7.0}, {60.0, 10.0}, {300.0, 5.0}}) {
        job.settings.width_mm = width;
        job.settings.font_pt = size;
        const Figure figure = timeline_figure(job);
        const auto boxes = text_boxes(figure.svg(), Figure::look_for(job.settings).font);
        EXPECT_GT(boxes.size(), 20);
        for (auto box = boxes.begin(); box != boxes.end(); ++box) {
            EXPECT_TRUE(QRectF({}, figure.size).adjusted(-2, -1, 2, 1).contains(box->second))
                << width << " " << box->first.toStdString();
            for (auto other = boxes.begin(); other != box; ++other) {
                EXPECT_FALSE(box->second.intersects(other->second))
                    << width << " " << box->first.toStdString() << " / " << other->first.toStdString();
            }
        }
    }
}

}  // namespace
}  // namespace graphstep
