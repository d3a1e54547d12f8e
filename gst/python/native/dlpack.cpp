// DLPack's capsules, in the versioned form and the older one.
#include <atomic>

#include "gst/api/dlpack_abi.hpp"
#include "gst/python/native/module.hpp"

namespace cudatensor::python {
namespace {

struct Versioned {
  using Managed = DLManagedTensorVersioned;
  static constexpr const char* kFresh = "dltensor_versioned";
  static constexpr const char* kUsed = "used_dltensor_versioned";
  static constexpr auto kExport = gst_cuda_tensor_to_dlpack;
};

struct Legacy {
  using Managed = DLManagedTensor;
  static constexpr const char* kFresh = "dltensor";
  static constexpr const char* kUsed = "used_dltensor";
  static constexpr auto kExport = gst_cuda_tensor_to_dlpack_legacy;
};

std::atomic<bool> is_python_ending = false;

template <class Form>
Object export_as(const Tensor& tensor, int how, intptr_t stream) {
  using Managed = typename Form::Managed;
  Managed* managed = nullptr;
  without_gil([&] {
    managed = call(Form::kExport, tensor.get(), static_cast<GstCudaTensorExport>(how),
                   reinterpret_cast<void*>(stream));
  });
  const auto delete_if_unused = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Form::kFresh) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Form::kFresh));
    unused->deleter(unused);
  };
  return Object(checked(PyCapsule_New(managed, Form::kFresh, delete_if_unused)));
}

template <class Form>
Object import_as(PyObject* capsule, void* stream, const Tensor& input) {
  using Managed = typename Form::Managed;
  auto* theirs = static_cast<Managed*>(checked(PyCapsule_GetPointer(capsule, Form::kFresh)));
  // A producer's deleter takes the GIL, which would kill the library's thread as Python exits.
  auto guarded = std::make_unique<Managed>(*theirs);
  guarded->owner = theirs;
  guarded->deleter = [](Managed* self) {
    auto* original = static_cast<Managed*>(std::unique_ptr<Managed>(self)->owner);
    if (original->deleter != nullptr && !is_python_ending) original->deleter(original);
  };
  Tensor tensor;
  without_gil([&] { tensor = Tensor::from_dlpack(guarded.get(), stream, input); });
  guarded.release();
  PyCapsule_SetName(capsule, Form::kUsed);
  return handle(std::move(tensor));
}

Object import_capsule(PyObject* capsule, intptr_t stream, PyObject* input) {
  const auto import =
      PyCapsule_IsValid(capsule, Versioned::kFresh) != 0 ? import_as<Versioned> : import_as<Legacy>;
  return import(capsule, reinterpret_cast<void*>(stream),
                input == Py_None ? Tensor() : argument<Tensor>(input));
}

Object import_stream(int device) {
  void* stream = nullptr;
  without_gil([&] { stream = call(gst_cuda_tensor_get_import_stream, device); });
  return build("l", reinterpret_cast<intptr_t>(stream));
}

void end_releases() {
  is_python_ending = true;
  without_gil(gst_cuda_tensor_wait_for_releases);
}

}  // namespace

PyMethodDef dlpack_methods[] = {
    method<export_as<Versioned>>("export_versioned"),
    method<export_as<Legacy>>("export_legacy"),
    method<import_capsule>("import_capsule"),
    method<import_stream>("import_stream"),
    method<end_releases>("end_releases"),
    {},
};

}  // namespace cudatensor::python
