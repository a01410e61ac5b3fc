#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QRegularExpression>
#include <QScrollArea>
#include <QScrollBar>
#include <QSpinBox>

#include <random>

#include "tests/window/driver.h"
#include "views/theme/elided.h"
#include "views/theme/theme.h"
#include "views/values/cell_grid.h"
#include "views/values/heat_map.h"

namespace graphstep {
namespace {

class TensorViewer : public WindowTest {
protected:
    QString copied(QWidget& view) {
        QGuiApplication::clipboard()->clear();
        QTest::keyClick(&view, Qt::Key_C, Qt::ControlModifier);
        wait_until([] { return !QGuiApplication::clipboard()->text().isEmpty(); });
        return QGuiApplication::clipboard()->text();
    }
    QColor color_at(int row, int column) {
        const auto& map = find<HeatMap>("inspector_map");
        wait_until([&] { return map.color_at({row, column}).has_value(); });
        return *map.color_at({row, column});
    }
};

TEST(ElidedText, NeverShowsPartOfANumber) {
    const QFontMetricsF metrics(QApplication::font());
    const QRegularExpression number(R"([-+]?\d[\d,.]*(e[-+]\d+)?( ms| MB)?)");
    const QStringList words{"1,280,000", "-0.00125", "3.5e-08", "12.5 ms", "97 MB",
                            "NaNs",      "add",      "…",       "4096"};
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same texts each time
    int shortened = 0;
    for (int round = 0; round < 3000; ++round) {
        QStringList parts(1 + random() % 5);
        std::ranges::generate(parts, [&] { return words[static_cast<qsizetype>(random() % words.size())]; });
        const QString text = parts.join(' ');
        const double width = static_cast<double>(20 + random() % 200);
        const QString shown = elided(metrics, text, static_cast<Qt::TextElideMode>(round % 3), width);
        shortened += shown != text ? 1 : 0;
        for (const QRegularExpressionMatch& match : number.globalMatch(shown)) {
            ASSERT_TRUE(parts.contains(match.captured()))
                << shown.toStdString() << " of " << text.toStdString();
        }
        ASSERT_LE(metrics.horizontalAdvance(shown), width + 1) << shown.toStdString();
    }
    EXPECT_GT(shortened, 1000);
}

TEST_F(TensorViewer, FirstNanShowsItsElementAndNoLabelIsCut) {
    write_model(R"(
def f(x):
    return (x - 1.2345678e-7).sqrt()
def make():
    x = torch.full((3, 2, 800, 800), 123456.0)
    x[2] = -1
    return f, (x,)
)");
    capture();
    session.inspection().set_slice("0");
    press(Qt::ALT | Qt::Key_2);
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_N);
    wait_until([&] { return text_of("inspector_element") == "[2, 0, 0, 0] = nan"; });
    EXPECT_EQ(text_of("figure_NaN"), "1280000");
    EXPECT_EQ(color_at(0, 0), colors().nan);

    for (const QSize size : {QSize(1366, 768), QSize(1067, 667)}) {
        window.resize(size);
        for (const char* layout : {"layout_values", "layout_performance", "layout_diagnose"}) {
            find<QAction>(layout).trigger();
            QTest::qWait(50);
            for (const QLabel* label : window.findChildren<QLabel*>()) {
                if (is_on_screen(label) && !label->wordWrap() &&
                    dynamic_cast<const ElidedLabel*>(label) == nullptr &&
                    label->text().contains(QRegularExpression("\\d"))) {
                    EXPECT_GE(label->visibleRegion().boundingRect().width(),
                              label->fontMetrics().horizontalAdvance(label->text()))
                        << label->text().toStdString() << " in " << layout << " at " << size.width();
                }
            }
        }
    }
    window.resize(1366, 768);
    find<QAction>("layout_values").trigger();
    wait_until([&] { return find<HeatMap>("inspector_map").visibleRegion().boundingRect().height() > 400; });
}

TEST_F(TensorViewer, AnyTwoAxesAreShownAndABlockIsCopied) {
    write_model("\ndef make(): return lambda x: (x + 0, x * 2), (torch.arange(120.0).view(2, 3, 4, 5),)\n");
    capture();
    session.select_op(0);
    cell(0, 0);
    for (const auto& [name, axis] : {std::pair("row_axis", 3), std::pair("column_axis", 1)}) {
        auto& choice = find<QComboBox>(name);
        choice.setCurrentIndex(axis);
        Q_EMIT choice.activated(axis);
    }
    find<QSpinBox>("index_0").setValue(1);
    find<QSpinBox>("index_2").setValue(2);
    wait_until([&] { return text_of("inspector_element") == "[1, 0, 2, 0] = 70"; });

    auto& grid = find<CellGrid>("inspector_cells");
    for (const Qt::Key key : {Qt::Key_Right, Qt::Key_Right, Qt::Key_Down}) {
        QTest::keyClick(&grid, key, Qt::ShiftModifier);
    }
    const QString block = copied(grid);
    EXPECT_EQ(block.count('\n'), 1);
    EXPECT_EQ(block.simplified().split(' '),
              ask_pytorch("print(*make()[1][0][1, :, 2, :2].T.int().flatten().tolist())"));

    // The tensor that is held stays beside whatever is inspected next.
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_D);
    session.select_op(1);
    wait_until([&] {
        return text_of("compare_verdict")
            .starts_with("119 of 120 elements differ. The worst is [1, 2, 3, 4], by 119");
    });
    session.inspection().set_element_index({1, 0, 2, 0});
    wait_until([&] {
        return text_of("reference_element") == "[1, 0, 2, 0] = 70" &&
               text_of("replay_element") == "[1, 0, 2, 0] = 140" &&
               text_of("difference_element") == "[1, 0, 2, 0] = 70";
    });
}

TEST_F(TensorViewer, AnImageFindsItsChannels) {
    write_model(R"(
def make():
    x = torch.zeros(2, 6, 8, 3)
    x[1, 2, 5] = torch.tensor([1.0, 0.5, 0.0])
    return torch.clone, (x,)
)");
    capture();
    cell(0, 0);
    press(Qt::ALT | Qt::Key_5);
    wait_until([&] { return session.inspection().query().axes == std::vector{0, 3, 1, 2}; });
    EXPECT_EQ(color_at(2, 5), QColor(Qt::black));
    session.inspection().set_element_index({1, 0, 0, 2});
    EXPECT_EQ(color_at(2, 5), QColor(255, 127, 0));
}

}  // namespace
}  // namespace graphstep
