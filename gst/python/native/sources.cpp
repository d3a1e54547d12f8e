// The sources that feed a cudabatch, which come and go while it plays, and a cudafilesrc's files.
#include <algorithm>

#include "gst/core/controls.hpp"
#include "gst/core/file_names.hpp"
#include "gst/python/native/module.hpp"

namespace cudatensor::python {
namespace {

Object make_source() {
  Element source;
  without_gil(
      [&] { source = gst::take_floating(gst_element_factory_make("cudaurisrc", nullptr)); });
  return handle(std::move(source));
}

Object add_source(const Element& batcher, const Element& source, const std::string& name, int id) {
  without_gil(
      [&] { id = gstcudatensor::add_source(batcher.get(), source.get(), name.c_str(), id); });
  return build("i", id);
}

void remove_source(const Element& batcher, int id) {
  without_gil([&] { gstcudatensor::remove_source(batcher.get(), id); });
}

Object source_element(const Element& batcher, int id) {
  const Element source = gst::SourceRoster::of(batcher.get())->element_of(id);
  return text(source ? GST_OBJECT_NAME(source.get()) : nullptr);
}

Object has_sources(const Element& batcher) {
  GST_OBJECT_LOCK(batcher.get());
  const bool has_some = batcher->numsinkpads > 0;
  GST_OBJECT_UNLOCK(batcher.get());
  return truth(has_some);
}

// A source may first wait for the caller to take a batch. So each is ended from another thread, and
// not through the pipeline, whose state lock would be held all that time.
void end_sources(const Element& pipeline) {
  const auto send_eos = [](GstElement* element, gpointer /*data*/) {
    gst_element_send_event(element, gst_event_new_eos());
  };
  without_gil([&] {
    for (const Element& child : children_of(pipeline)) {
      if (gst::SourceRoster::of(child.get()) != nullptr) send_eos(child.get(), nullptr);
    }
    for (const Element& child : children_of(pipeline)) {
      if (GST_OBJECT_FLAG_IS_SET(child.get(), GST_ELEMENT_FLAG_SOURCE))
        gst_element_call_async(child.get(), send_eos, nullptr, nullptr);
    }
  });
}

Object list_files(const Element& source) {
  std::vector<std::string> paths;
  without_gil([&] { paths = gst::FileSet::of(source.get())->list(); });
  Object list = build("[]");
  for (const std::string& path : paths) append(list, text(path.c_str()));
  return list;
}

void replace_files(const Element& source, PyObject* paths) {
  gst::FileSet::of(source.get())->replace(texts_of(paths));
}

Object count_pictures(PyObject* paths) {
  return build("l", std::ranges::count_if(texts_of(paths), gst::is_picture_name));
}

Object probe(const Element& source, const std::string& path) {
  gst::FileSet::Facts facts{};
  without_gil([&] { facts = gst::FileSet::of(source.get())->probe(path); });
  return build("ld(ii)l", facts.duration.value_or(0), facts.rate.value_or(0), facts.width,
               facts.height, facts.frames);
}

}  // namespace

PyMethodDef source_methods[] = {
    method<make_source>("make_source"),
    method<add_source>("add_source"),
    method<remove_source>("remove_source"),
    method<source_element>("source_element"),
    method<has_sources>("has_sources"),
    method<end_sources>("end_sources"),
    method<list_files>("list_files"),
    method<replace_files>("replace_files"),
    method<count_pictures>("count_pictures"),
    method<probe>("probe"),
    {},
};

}  // namespace cudatensor::python
