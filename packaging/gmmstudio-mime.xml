<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-gmmstudio">
    <comment>GMM Studio document</comment>
    <sub-class-of type="application/zip"/>
    <icon name="gmmstudio"/>
    <glob pattern="*.gmm"/>
  </mime-type>
</mime-info>
