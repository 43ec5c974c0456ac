# "make image" builds the static binary, and then this.
FROM scratch
COPY bin/static/ /
USER 65532:65532
ENV ALLOT_DATA_DIR=/data/allot
VOLUME /data
EXPOSE 7460 7470
ENTRYPOINT ["/allot"]
CMD ["server"]
