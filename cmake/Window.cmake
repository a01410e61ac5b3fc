# Finds Qt and Graphviz. With GRAPHSTEP_WINDOW=AUTO, their absence turns the window off.
find_package(Qt6 6.5 QUIET COMPONENTS Widgets Svg)
graphstep_import_library(external::graphviz graphviz/gvc.h gvc cgraph gvplugin_dot_layout)
# Qt may come with a newer C++ library than the compiler's, which is the one that the window then loads.
set(window_link_options LINKER:--allow-shlib-undefined)

block(PROPAGATE GRAPHSTEP_WINDOW)
  if(NOT Qt6_FOUND)
    set(lacking "Qt 6.5 or later, with its SVG module and OpenGL's headers, was not found")
  elseif(NOT TARGET external::graphviz)
    set(lacking "Graphviz's headers and libraries were not found")
  elseif(GRAPHSTEP_WINDOW STREQUAL "AUTO")
    set(CMAKE_REQUIRED_LIBRARIES Qt6::Widgets Qt6::Svg external::graphviz)
    set(CMAKE_REQUIRED_LINK_OPTIONS ${window_link_options})
    check_cxx_source_compiles([[
      #include <QApplication>
      #include <graphviz/gvc.h>
      int main(int argc, char** argv) {
        const QApplication application(argc, argv);
        return agsafeset(nullptr, argv[0], static_cast<const char*>(argv[0]), "");
      }]] installed_qt_and_graphviz_work)
    if(NOT installed_qt_and_graphviz_work)
      set(lacking "the Qt and Graphviz that were found do not work with this compiler, or are too old")
    endif()
  endif()
  if(lacking AND GRAPHSTEP_WINDOW STREQUAL "AUTO")
    message(NOTICE "graphstep: the window is left out: ${lacking}.")
    set(GRAPHSTEP_WINDOW OFF)
  elseif(lacking)
    message(FATAL_ERROR "The window cannot be built: ${lacking}. Name the folder in CMAKE_PREFIX_PATH, "
                        "or leave the window out with -DGRAPHSTEP_WINDOW=OFF.")
  endif()
endblock()
