// No streaming thread ever runs Python or asks for the GIL, so none can deadlock on it.
#include "gst/python/native/module.hpp"

#include <dlfcn.h>

#include "gst/core/text.hpp"

namespace cudatensor::python {
namespace {

PyObject* error_type = nullptr;

Object library_path() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&gst_cuda_tensor_get_type), &library);
  return text(library.dli_fname);
}

void init() {
  without_gil([] { gst_init(nullptr, nullptr); });
}

void load_plugin(const std::string& path) {
  without_gil([&] {
    g_autoptr(GError) error = nullptr;
    if (!Ref(gst_plugin_load_file(path.c_str(), &error))) throw Error(error->message);
  });
}

PyMethodDef methods[] = {
    method<library_path>("library_path"),
    method<init>("init"),
    method<load_plugin>("load_plugin"),
    {},
};

PyModuleDef definition{PyModuleDef_HEAD_INIT, "_native", nullptr, -1, methods};

}  // namespace

void set_error(const std::exception& error) {
  if (dynamic_cast<const Raised*>(&error) != nullptr) return;
  const auto* of_library = dynamic_cast<const gstcudatensor::Error*>(&error);
  const bool blames_caller = of_library != nullptr
                                 ? of_library->code() == GST_CUDA_TENSOR_ERROR_INVALID
                                 : dynamic_cast<const InvalidArgument*>(&error) != nullptr;
  if (const Object message{PyUnicode_DecodeFSDefault(gst::without_passwords(error.what()).c_str())})
    PyErr_SetObject(blames_caller ? PyExc_ValueError : error_type, message.get());
}

}  // namespace cudatensor::python

PyMODINIT_FUNC PyInit__native() {
  using namespace cudatensor::python;
  Object module(PyModule_Create(&definition));
  if (!module) return nullptr;
  error_type = PyErr_NewExceptionWithDoc("cudatensor.Error", "GStreamer or the GPU has failed.",
                                         PyExc_RuntimeError, nullptr);
  if (PyModule_AddObjectRef(module.get(), "Error", error_type) != 0) return nullptr;
  for (PyMethodDef* part : {batch_methods, dlpack_methods, frame_methods, pipeline_methods,
                            property_methods, source_methods, tap_methods}) {
    if (PyModule_AddFunctions(module.get(), part) != 0) return nullptr;
  }
  return module.release();
}
